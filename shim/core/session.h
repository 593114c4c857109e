// The life of the shim in a process: start, fork, exit, and standing down.
//
// Rules for all code in the library: it may run before constructors, after destructors, inside malloc, in
// a signal handler and in a vfork child. So: no state that needs a constructor, no malloc or stdio, errno
// kept, and when in doubt the real call.
#pragma once

#include "shim/abi/trace_format.h"
#include "shim/base/atomics.h"
#include "shim/base/fork.h"
#include "shim/base/function_ref.h"

namespace readshim::shim {

// On a page that the kernel zeroes in the child of any kind of fork. Also zero while the shim is off.
inline READSHIM_INHERITED std::atomic<uint64_t> no_generation{0};
inline READSHIM_INHERITED std::atomic<std::atomic<uint64_t>*> live_generation{&no_generation};
inline READSHIM_THREAD_LOCAL uint64_t thread_generation = UINT64_MAX;

inline bool still_active() { return thread_generation == live_generation.load(kRelaxed)->load(kRelaxed); }
bool activate();

// Whether this call may use the shim's state. Starts the shim, or restarts it after a fork, as needed.
inline bool active() { return usually(still_active()) || activate(); }

// The part of the start that needs a working loader and malloc. For the library's constructor.
void finish_starting();

// Around spawn and the like.
void before_new_process();
void after_new_process();
// For the parent only. The child finds out from its wipe-on-fork page.
void before_fork();
void after_fork();
// daemon ends the parent by an _exit inside libc, which no wrapper sees.
long handle_daemon(RealCall real);
// The child will run on this thread's memory, and must leave it alone.
void before_vfork();
bool in_vfork_child();

// Takes the last counts. Ending::none resumes after a failed exec.
void end_image(abi::Ending ending);
void before_exit(int status);

// Leaves the process alone from here on, for a reason that goes in the trace.
void stand_down(abi::Gap reason);
// Waits a bounded time for the reads that other threads have begun. Do not hold the Lock.
void wait_for_reads_under_way();

}  // namespace readshim::shim
