#include "shim/base/dispositions.h"

#include <algorithm>
#include <array>
#include <utility>

#include "shim/base/dispatch.h"
#include "shim/base/lock.h"
#include "shim/base/real.h"
#include "shim/base/sys.h"

namespace readshim::shim {
namespace {

READSHIM_REAL(int, sigaction, (int, const struct sigaction*, struct sigaction*))

using Handler = void (*)(int, siginfo_t*, void*);
constexpr int kChangedFlags = static_cast<int>(SA_SIGINFO | SA_RESETHAND);

struct Disposition {
  std::atomic<sighandler_t> handler{nullptr};
  std::atomic<int> flags{0};
  bool has_front = false;
  bool was_never_set = false;
  // For SIGSYS, the kernel has flags and a mask that suit our traps, and the front applies the program's.
  bool serves_traps = false;
  uint64_t mask = 0;
  // Code that we do not see put its own handler in the front's place, and may call the front as the one
  // before it. So the front must go on standing for the same handler, and no later one gets it.
  bool front_is_taken = false;
};
READSHIM_INHERITED std::array<Disposition, NSIG> of_program;
READSHIM_INHERITED std::array<std::atomic<FaultClaim>, 2> claims{};
READSHIM_INHERITED TrapHandlers traps{};
READSHIM_THREAD_LOCAL bool bus_is_unblocked_by_us = false;

constexpr uint64_t kBusBit = uint64_t{1} << (SIGBUS - 1);

// The kernel has 64 signals, and glibc's sets have room for more.
uint64_t& bits_of(sigset_t& set) { return *reinterpret_cast<uint64_t*>(&set); }

void die_as_by_default(const siginfo_t& info) {
  struct sigaction plain {};
  real_sigaction()(info.si_signo, &plain, nullptr);
  // With the first one's details, for the core dump.
  sys::call(SYS_rt_tgsigqueueinfo, sys::pid(), sys::call(SYS_gettid), info.si_signo, &info);
}

bool is_repaired(const siginfo_t& info) {
  return info.si_code > 0 && std::ranges::any_of(claims, [&](const std::atomic<FaultClaim>& claim) {
           return claim != nullptr && claim.load()(info.si_addr);
         });
}

// Someone sent a signal that the program blocks, and it got in because we had unblocked it. Makes it pending
// again.
void put_back(const siginfo_t& info, ucontext_t& context) {
  const int signal = info.si_signo;
  const uint64_t bit = uint64_t{1} << (signal - 1);
  sigaddset(&context.uc_sigmask, signal);
  sys::call(SYS_rt_sigprocmask, SIG_BLOCK, &bit, nullptr, sizeof bit);
  if (info.si_code == SI_TKILL) {
    sys::call(SYS_rt_tgsigqueueinfo, sys::pid(), sys::call(SYS_gettid), signal, &info);
  } else if (sys::call(SYS_rt_sigqueueinfo, sys::pid(), signal, &info) != 0) {
    sys::call(SYS_kill, sys::pid(), signal);  // only the first thread may pass on the sender's details
  }
}

// Returns whether the signal has been dealt with, and is not for the program's handler.
bool takes_sigsys(const siginfo_t& info, ucontext_t& context) {
  if (info.si_code == dispatch::kSignalCode && dispatch::claim_trap()) {
    traps.on_inline_call(info, context);
    return true;
  }
  if (!dispatch::is_hidden()) return false;
  if (info.si_code > 0) {
    die_as_by_default(info);  // a seccomp filter's signal is forced too
    return true;
  }
  traps.on_danger();
  dispatch::disarm_thread();
  put_back(info, context);
  return true;
}

// A trap puts a second signal frame on the stack, and the kernel kills a thread that has no room for it.
bool has_room_for_a_trap(const ucontext_t& context) {
  constexpr uint64_t kOurFrames = 8 << 10;
  constexpr unsigned long kSizeOfSignalFrame = 51;  // AT_MINSIGSTKSZ
  const uint64_t room = arch::stack_pointer() - reinterpret_cast<uint64_t>(context.uc_stack.ss_sp);
  return room >= context.uc_stack.ss_size || room >= getauxval(kSizeOfSignalFrame) + kOurFrames;
}

void front(int signal, siginfo_t* info, void* given) {
  auto* context = static_cast<ucontext_t*>(given);
  if (signal == SIGSYS && info != nullptr && context != nullptr && takes_sigsys(*info, *context)) return;
  forget_bus_mask();
  Disposition& disposition = of_program[signal];
  sighandler_t handler = disposition.handler;
  if (signal == SIGBUS && info != nullptr) {
    if (is_repaired(*info)) return forget_bus_mask();
    if (bus_is_unblocked_by_us && info->si_code <= 0) return put_back(*info, *context);
  }
  if ((signal == SIGBUS || disposition.serves_traps) && info != nullptr) {
    if ((disposition.flags & SA_RESETHAND) != 0) handler = disposition.handler.exchange(SIG_DFL);
    if (handler == SIG_DFL) die_as_by_default(*info);
  }
  if (handler == SIG_DFL || handler == SIG_IGN) return;
  if (disposition.serves_traps) {
    const uint64_t mask = disposition.mask | ((disposition.flags & SA_NODEFER) == 0 ? dispatch::kSigsys : 0);
    sys::call(SYS_rt_sigprocmask, SIG_BLOCK, &mask, nullptr, sizeof mask);
  }
  if (dispatch::is_on() && context != nullptr && !has_room_for_a_trap(*context)) traps.on_danger();
  const dispatch::InHandler scope(context);
  // The kernel passes all three arguments to every handler too.
  reinterpret_cast<Handler>(reinterpret_cast<void*>(handler))(signal, info, context);
  forget_bus_mask();
}

bool ask_kernel(int signal, struct sigaction& current) {
  if (real_sigaction()(signal, nullptr, &current) != 0) return false;
  const bool is_foreign =
      current.sa_sigaction != front && current.sa_handler != SIG_DFL && current.sa_handler != SIG_IGN;
  if (is_foreign && of_program[signal].has_front) of_program[signal].front_is_taken = true;
  return true;
}

bool needs_front(int signal, const struct sigaction& action) {
  if (of_program[signal].front_is_taken) return false;
  if (action.sa_handler != SIG_DFL) return action.sa_handler != SIG_IGN;
  return (signal == SIGBUS && claims[0] != nullptr) || (signal == SIGSYS && traps.on_danger != nullptr);
}

int install(int signal, struct sigaction action) {
  Disposition& disposition = of_program[signal];
  // A program that got hold of the front by a raw call is putting back what it had.
  if (action.sa_sigaction != front && needs_front(signal, action)) {
    disposition.flags = action.sa_flags;
    disposition.handler = action.sa_handler;
    disposition.serves_traps = signal == SIGSYS && traps.on_danger != nullptr && allows_traps(action);
    if (disposition.serves_traps) {
      // A trapped call is made from the handler, and other signals must be able to interrupt it.
      disposition.mask = std::exchange(bits_of(action.sa_mask), 0);
      action.sa_flags |= SA_NODEFER | (action.sa_handler == SIG_DFL ? SA_RESTART : 0);
    }
    action.sa_sigaction = front;
    action.sa_flags |= SA_SIGINFO;
    if (signal == SIGBUS || disposition.serves_traps) action.sa_flags &= static_cast<int>(~SA_RESETHAND);
  }
  if (signal == SIGSYS && action.sa_sigaction != front) dispatch::let_traps_arrive();
  disposition.has_front = action.sa_sigaction == front;
  return real_sigaction()(signal, &action, nullptr);
}

}  // namespace

bool catch_bus_errors(FaultClaim claim) {
  const Lock lock;
  struct sigaction current {};
  if (!ask_kernel(SIGBUS, current) || current.sa_handler == SIG_IGN) return false;
  claims[claims[0] == nullptr || claims[0] == claim ? 0 : 1] = claim;
  if (current.sa_sigaction == front) return true;
  of_program[SIGBUS].was_never_set = current.sa_flags == 0;
  return needs_front(SIGBUS, current) && install(SIGBUS, current) == 0;
}

bool allows_traps(const struct sigaction& action) {
  return action.sa_handler == SIG_DFL ||
         (action.sa_handler != SIG_IGN && (action.sa_flags & SA_ONSTACK) == 0);
}

bool catch_inline_calls(TrapHandlers handlers) {
  const Lock lock;
  struct sigaction current {};
  if (!ask_kernel(SIGSYS, current) || of_program[SIGSYS].front_is_taken) return false;
  reveal_disposition(SIGSYS, current);
  if (!allows_traps(current)) return false;
  for (int signal = 1; signal < NSIG; ++signal) {
    struct sigaction other {};
    if (signal == SIGSYS || !ask_kernel(signal, other) || other.sa_sigaction == front ||
        other.sa_handler == SIG_DFL || other.sa_handler == SIG_IGN)
      continue;
    if (!needs_front(signal, other) || install(signal, other) != 0) return false;
  }
  traps = handlers;
  of_program[SIGSYS].was_never_set = current.sa_flags == 0;
  return install(SIGSYS, current) == 0;
}

void release_signal(int signal) {
  const Lock lock;
  struct sigaction current {};
  if (!of_program[signal].has_front || real_sigaction()(signal, nullptr, &current) != 0 ||
      current.sa_sigaction != front)
    return;
  if (signal == SIGSYS) dispatch::let_traps_arrive();
  reveal_disposition(signal, current);
  of_program[signal].has_front = false;
  real_sigaction()(signal, &current, nullptr);
}

int set_disposition(int signal, const struct sigaction* action, struct sigaction* previous) {
  const Lock lock;
  struct sigaction current {};
  if (!ask_kernel(signal, current)) return -1;
  reveal_disposition(signal, current);
  if (action != nullptr) {
    if (install(signal, *action) != 0) return -1;
    of_program[signal].was_never_set = false;
  }
  if (previous != nullptr) *previous = current;
  return 0;
}

void adopt_disposition(int signal, FunctionRef<void()> let_libc_install) {
  struct sigaction current {};
  // Not under the Lock, which holds signals: sigset changes the mask.
  if (const Lock lock; ask_kernel(signal, current)) of_program[signal].has_front = false;
  let_libc_install();
  const int saved_errno = errno;
  const Lock lock;
  if (ask_kernel(signal, current) && (current.sa_sigaction == front || needs_front(signal, current)))
    install(signal, current);
  errno = saved_errno;
}

void reveal_disposition(int signal, struct sigaction& action) {
  if (signal <= 0 || signal >= NSIG) return;
  const Disposition& disposition = of_program[signal];
  // SA_RESETHAND takes the front away, and leaves the flags that were set with it.
  const bool was_reset =
      action.sa_handler == SIG_DFL && disposition.has_front && (disposition.flags & SA_RESETHAND) != 0;
  if (action.sa_sigaction != front && !was_reset) return;
  if (!was_reset) action.sa_handler = disposition.handler;
  const int changed = kChangedFlags | (disposition.serves_traps ? SA_NODEFER | SA_RESTART : 0);
  action.sa_flags = (action.sa_flags & ~changed) | (disposition.flags & changed);
  if (disposition.serves_traps) bits_of(action.sa_mask) = disposition.mask;
  if (disposition.was_never_set) action.sa_flags = 0;
}

bool query_bus_mask() {
  if (bus_mask.load(kRelaxed) == BusMask::blocked) return false;
  uint64_t blocked = 0;
  sys::call(SYS_rt_sigprocmask, SIG_BLOCK, nullptr, &blocked, sizeof blocked);
  const bool open = (blocked & kBusBit) == 0;
  bus_mask.store(open ? BusMask::open : BusMask::blocked, kRelaxed);
  return open;
}

BusUnblocked::BusUnblocked(bool wanted) {
  if (!wanted || can_take_bus_error()) return;
  // All else is held, so that no handler of the program's runs with a mask that it did not choose.
  const uint64_t all_else = ~kSynchronousSignals;
  was_unblocked_by_us_ = std::exchange(bus_is_unblocked_by_us, true);
  sys::call(SYS_rt_sigprocmask, SIG_SETMASK, &all_else, &previous_mask_, sizeof all_else);
  is_open_ = true;
}

BusUnblocked::~BusUnblocked() {
  if (!is_open_) return;
  sys::call(SYS_rt_sigprocmask, SIG_SETMASK, &previous_mask_, nullptr, sizeof previous_mask_);
  forget_bus_mask();
  bus_is_unblocked_by_us = was_unblocked_by_us_;
}

}  // namespace readshim::shim
