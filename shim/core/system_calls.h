// What each system call means to the shim, for those that reach the kernel past the wrappers of libc's other
// functions: through syscall(), or inline.
#pragma once

#include <array>

namespace readshim::shim {

// `real` is libc's syscall(), whose convention the result follows.
long handle_system_call(long (*real)(long, ...), long number, std::array<long, 6> arguments);

}  // namespace readshim::shim
