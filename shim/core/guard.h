// The guard against system calls that pass the wrappers by.
//
// A strategy keeps state about a file: its position, which file a descriptor names, a second handle, a copy.
// A call that the program makes inline, as Rust's rustix and Go do, would meet that state stale or leave it
// so. On x86-64 the kernel therefore traps each such call (base/dispatch.h), and it is handled like one made
// through syscall(). On aarch64 the program's code is scanned, and must hold none.
//
// The guard starts when a strategy first wants a file, or before the second thread if that comes sooner,
// since a thread can only be armed as it starts. A process that gets to neither pays nothing. Whatever the
// guard cannot follow safely ends it: the shim lets go of all that state, and makes real calls from then on.
// A rule that says `libc-only` needs no guard.
#pragma once

#include <csignal>

#include "shim/base/function_ref.h"
#include "shim/files/guard_state.h"

namespace readshim::shim {

// As refusal_to_keep_state(), but starts the guard if it is needed and has not been tried.
abi::Reason require_guard(const abi::Rule& rule);
// Starts it if any rule needs it.
void start_guard();
// Ends it for good, or keeps it from starting.
void end_guard(abi::Reason reason);

// For the end of a session on standby, once the state is gone: a later session may start it again.
void pause_guard();

// Call before code is loaded or made executable.
void before_new_code();

}  // namespace readshim::shim
