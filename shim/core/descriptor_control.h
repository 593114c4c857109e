// Seeks, and the calls that have many meanings: fcntl and ioctl.
#pragma once

#include <cstdint>

#include "shim/base/function_ref.h"

namespace readshim::shim {

// `real` is used where the shim holds no position; otherwise the system call is made directly.
long handle_seek(int fd, int64_t offset, int whence, RealCall real);
long handle_fcntl(int fd, int command, long argument, RealCall real);
long handle_ioctl(int fd, unsigned request, RealCall real);

}  // namespace readshim::shim
