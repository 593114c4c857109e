// The program's calls that set what a signal does, or block it.
#pragma once

#include <csignal>
#include <cstdint>

#include "shim/base/function_ref.h"

namespace readshim::shim {

long handle_sigaction(int signal, const struct sigaction* action, struct sigaction* previous, RealCall real);
// signal() and its kin, which install `handler` with these sigaction flags.
sighandler_t handle_signal(int signal, sighandler_t handler, int flags, FunctionRef<sighandler_t()> real);

// Call before the program sets a signal's action in a way that we do not follow.
void before_foreign_disposition(int signal);
// A call that has libc install a handler, and returns the one before it.
sighandler_t handle_simple_disposition(int signal, sighandler_t handler, FunctionRef<sighandler_t()> real);
// The system call, whose structures are the kernel's.
long handle_raw_sigaction(int signal, const void* action, void* previous, RealCall real);

// sigprocmask and its kin. Masks are the kernel's 64 bits, and `set` must be readable or null. `real` takes
// the set to give, fills in `previous`, and returns 0 if it succeeds.
using RealMaskChange = FunctionRef<long(const uint64_t* set)>;
long handle_mask_change(int how, const uint64_t* set, uint64_t* previous, RealMaskChange real);

// sigsuspend, ppoll and their kin, which wait under a mask of their own. `mask` is the program's argument,
// and `real` takes the one to give.
long handle_masked_wait(long mask, FunctionRef<long(long mask)> real);

}  // namespace readshim::shim
