#include "shim/base/dispositions.h"

#include <array>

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
};
constinit std::array<Disposition, NSIG> of_program;
constinit std::atomic<FaultClaim> claim_fault{nullptr};
constinit bool bus_never_set = false;

void die_as_by_default(const siginfo_t& info) {
  struct sigaction plain {};
  real_sigaction()(SIGBUS, &plain, nullptr);
  // Pending until this handler returns, and with the first one's details for the core dump.
  sys::call(SYS_rt_tgsigqueueinfo, sys::pid(), sys::call(SYS_gettid), SIGBUS, &info);
}

void front(int signal, siginfo_t* info, void* context) {
  Disposition& disposition = of_program[signal];
  sighandler_t handler = disposition.handler;
  if (signal == SIGBUS) {
    const FaultClaim claim = claim_fault;
    if (info != nullptr && info->si_code > 0 && claim != nullptr && claim(info->si_addr)) return;
    if ((disposition.flags & SA_RESETHAND) != 0) handler = disposition.handler.exchange(SIG_DFL);
    if (handler == SIG_DFL && info != nullptr) die_as_by_default(*info);
  }
  if (handler == SIG_DFL || handler == SIG_IGN) return;
  forget_bus_mask();
  // The kernel passes all three arguments to every handler too.
  reinterpret_cast<Handler>(reinterpret_cast<void*>(handler))(signal, info, context);
  forget_bus_mask();
}

bool needs_front(int signal, const struct sigaction& action) {
  if (action.sa_handler == SIG_IGN) return false;
  if (signal == SIGBUS) return claim_fault != nullptr || action.sa_handler != SIG_DFL;
  const bool is_fault = signal == SIGSEGV || signal == SIGILL || signal == SIGFPE || signal == SIGTRAP;
  return !is_fault && action.sa_handler != SIG_DFL && sigismember(&action.sa_mask, SIGBUS) == 1;
}

int install(int signal, struct sigaction action) {
  // A program that got hold of the front by a raw call is putting back what it had.
  if (action.sa_sigaction != front && needs_front(signal, action)) {
    of_program[signal].flags = action.sa_flags;
    of_program[signal].handler = action.sa_handler;
    action.sa_sigaction = front;
    action.sa_flags |= SA_SIGINFO;
    if (signal == SIGBUS) action.sa_flags &= static_cast<int>(~SA_RESETHAND);
  }
  return real_sigaction()(signal, &action, nullptr);
}

}  // namespace

bool catch_bus_errors(FaultClaim claim) {
  const Lock lock;
  struct sigaction current {};
  if (real_sigaction()(SIGBUS, nullptr, &current) != 0 || current.sa_handler == SIG_IGN) return false;
  claim_fault = claim;
  if (current.sa_sigaction == front) return true;
  bus_never_set = current.sa_flags == 0;
  return install(SIGBUS, current) == 0;
}

void release_bus_errors() {
  const Lock lock;
  struct sigaction current {};
  if (real_sigaction()(SIGBUS, nullptr, &current) != 0 || current.sa_sigaction != front) return;
  reveal_disposition(SIGBUS, current);
  real_sigaction()(SIGBUS, &current, nullptr);
}

int set_disposition(int signal, const struct sigaction* action, struct sigaction* previous) {
  const Lock lock;
  struct sigaction current {};
  if (real_sigaction()(signal, nullptr, &current) != 0) return -1;
  reveal_disposition(signal, current);
  if (action != nullptr) {
    if (install(signal, *action) != 0) return -1;
    if (signal == SIGBUS) bus_never_set = false;
  }
  if (previous != nullptr) *previous = current;
  return 0;
}

void reveal_disposition(int signal, struct sigaction& action) {
  if (action.sa_sigaction != front) return;
  action.sa_handler = of_program[signal].handler;
  action.sa_flags = (action.sa_flags & ~kChangedFlags) | (of_program[signal].flags & kChangedFlags);
  if (signal == SIGBUS && bus_never_set) action.sa_flags = 0;
}

bool query_bus_mask() {
  if (bus_mask.load(kRelaxed) == BusMask::blocked) return false;
  uint64_t blocked = 0;
  sys::call(SYS_rt_sigprocmask, SIG_BLOCK, nullptr, &blocked, sizeof blocked);
  const bool open = (blocked >> (SIGBUS - 1) & 1) == 0;
  bus_mask.store(open ? BusMask::open : BusMask::blocked, kRelaxed);
  return open;
}

}  // namespace readshim::shim
