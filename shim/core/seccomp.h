// A seccomp filter that the program installs binds the shim's own system calls too.
//
// The shim is handed the filter, and so can work out its answer to each of them. It stops making those that
// it can do without, and stands down only if the filter may refuse one that it needs. A filter that the
// process inherited cannot be read: see abi/optional_calls.h.
#pragma once

#include <linux/filter.h>

namespace readshim::shim {

// Call before each system call that may install a filter. Pointers are the program's, and may be bad.
void examine_filter(long number, long first, long second, long third);

// False if a program that this process starts must run without the shim, which would not know of the filter.
bool can_start_under_filter();

}  // namespace readshim::shim
