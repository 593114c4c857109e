// Keeps the shim's handlers of SIGBUS and SIGSYS installed while the program sees, sets and gets its own.
//
// A fault in a thread that blocks SIGBUS is fatal, so a mapping of ours may be touched only while it is not
// blocked. Asking the kernel each time would cost a system call, so each thread remembers the answer. The
// kernel changes the mask by itself when it enters and leaves a signal handler. So one *front* handler stands
// before every handler of the program's, and makes the thread forget the answer both before and after it.
// It also keeps SIGSYS unblocked: see dispatch.h.
#pragma once

#include <csignal>
#include <cstdint>

#include "shim/base/atomics.h"
#include "shim/base/fork.h"
#include "shim/base/function_ref.h"

namespace readshim::shim {

// Whether the program has ever installed a signal handler.
inline READSHIM_INHERITED std::atomic<bool> program_has_handlers{false};

// Returns whether the fault at `address` was the shim's, and has been repaired.
using FaultClaim = bool (*)(const void* address);

// Installs the handler, which asks up to two claims. False if the program ignores SIGBUS, which a handler
// would change for its children.
bool catch_bus_errors(FaultClaim claim);

struct TrapHandlers {
  void (*on_inline_call)(const siginfo_t& info, ucontext_t& context);
  // Something has happened after which a trap might harm the program, and dispatch must stop.
  void (*on_danger)();
};
// Whether the program's action for SIGSYS leaves room for our traps. An ignored signal must stay so for
// children, and a handler on another stack could not make calls that block.
bool allows_traps(const struct sigaction& action);
// Installs the handler for dispatch, and the front before any other handler that lacks it. False if one of
// the program's actions is in the way.
bool catch_inline_calls(TrapHandlers handlers);

// Gives SIGBUS or SIGSYS back to the program. No view of a file may be left, or dispatch be on.
void release_signal(int signal);

int set_disposition(int signal, const struct sigaction* action, struct sigaction* previous);
// Puts the front before a handler that libc installs by itself.
void adopt_disposition(int signal, FunctionRef<void()> let_libc_install);
// Replaces the front handler, in what the kernel reported, with what the program set.
void reveal_disposition(int signal, struct sigaction& action);

enum class BusMask : uint8_t { unknown, open, blocked };
inline READSHIM_THREAD_LOCAL std::atomic<BusMask> bus_mask{BusMask::unknown};

// The thread's signal mask may have changed.
inline void forget_bus_mask() { bus_mask.store(BusMask::unknown, kRelaxed); }
bool query_bus_mask();
inline bool can_take_bus_error() { return bus_mask.load(kRelaxed) == BusMask::open || query_bus_mask(); }

// Lets a thread that blocks SIGBUS take our own faults for a moment, at the cost of two system calls.
class BusUnblocked {
 public:
  explicit BusUnblocked(bool wanted);
  ~BusUnblocked();
  BusUnblocked(const BusUnblocked&) = delete;
  BusUnblocked& operator=(const BusUnblocked&) = delete;

 private:
  uint64_t previous_mask_ = 0;
  bool is_open_ = false;
  bool was_unblocked_by_us_ = false;
};

}  // namespace readshim::shim
