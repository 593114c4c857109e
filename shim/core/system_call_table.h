// Lists of system calls, for system_calls.h and the guard.
#pragma once

namespace readshim::shim {

// A bit for each argument that is a descriptor.
unsigned descriptor_arguments(long number);

// Whether the result is a new descriptor: always, or for some arguments. Opens and dups are not listed.
bool returns_descriptor(long number);
bool may_return_descriptor(long number);

// False for a call that acts on the caller's stack or registers, or that the return from a signal handler
// would undo.
bool can_be_made_in_a_handler(long number, long first_argument);

}  // namespace readshim::shim
