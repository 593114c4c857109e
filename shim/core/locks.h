// The program's file locks and leases. Each must last just as long as it would without the shim, and data
// that was read ahead before one was taken must not be served under it.
#pragma once

#include <cstdint>

#include "shim/base/function_ref.h"

namespace readshim::shim {

enum class LockKind : uint8_t { posix, lease, of_description, query };
long handle_lock(int fd, LockKind kind, RealCall real);

}  // namespace readshim::shim
