#include "shim/core/signals.h"

#include <cstring>

#include "shim/base/dispatch.h"
#include "shim/base/dispositions.h"
#include "shim/base/libc.h"
#include "shim/base/pointers.h"
#include "shim/base/settings.h"
#include "shim/core/guard.h"
#include "shim/core/session.h"
#include "shim/strategies/view.h"
#include "shim/trace/trace_guard.h"

namespace readshim::shim {
namespace {

bool guards_signals() {
  return active() && (policy_needs.bus_guard || policy_needs.guard || trace_may_fault);
}

bool is_handler(sighandler_t handler) { return handler != SIG_DFL && handler != SIG_IGN; }

struct KernelAction {
  sighandler_t handler;
  unsigned long flags;
  void* restorer;
  uint64_t mask;
};

void do_without_bus_errors(abi::Reason refusal) {
  drop_all_views(refusal);
  stop_trace_that_may_fault();
}

}  // namespace

long handle_sigaction(int signal, const struct sigaction* action, struct sigaction* previous, RealCall real) {
  if (action != nullptr && is_handler(action->sa_handler)) program_has_handlers = true;
  if (!guards_signals()) {
    const long result = real();
    if (result == 0 && previous != nullptr) reveal_disposition(signal, *previous);
    return result;
  }
  const Lock lock;
  if (signal == SIGBUS && action != nullptr && action->sa_handler == SIG_IGN)
    do_without_bus_errors(abi::Reason::none);
  if (signal == SIGSYS && action != nullptr && dispatch::is_on() && !allows_traps(*action))
    end_guard(abi::Reason::inline_calls);
  return set_disposition(signal, action, previous);
}

sighandler_t handle_signal(int signal, sighandler_t handler, int flags, FunctionRef<sighandler_t()> real) {
  if ((signal != SIGBUS && signal != SIGSYS) || handler == SIG_ERR || !guards_signals())
    return handle_simple_disposition(signal, handler, real);
  struct sigaction action {};
  struct sigaction previous {};
  action.sa_handler = handler;
  action.sa_flags = flags;
  if ((flags & SA_NODEFER) == 0 && libc().is_glibc()) sigaddset(&action.sa_mask, signal);
  return handle_sigaction(signal, &action, &previous, [] { return -1; }) == 0 ? previous.sa_handler : SIG_ERR;
}

void before_foreign_disposition(int signal) {
  if ((signal != SIGBUS && signal != SIGSYS) || !guards_signals()) return;
  const Lock lock;
  if (signal == SIGBUS) do_without_bus_errors(abi::Reason::sigbus_unhandled);
  if (signal == SIGSYS && dispatch::is_on()) end_guard(abi::Reason::inline_calls);
  release_signal(signal);
}

sighandler_t handle_simple_disposition(int signal, sighandler_t handler, FunctionRef<sighandler_t()> real) {
  if (is_handler(handler)) program_has_handlers = true;
  struct sigaction previous {};
  const auto install = [&] {
    previous.sa_handler = real();
    reveal_disposition(signal, previous);
  };
  guards_signals() ? adopt_disposition(signal, install) : install();
  return previous.sa_handler;
}

long handle_raw_sigaction(int signal, const void* given, void* previous, RealCall real) {
  const auto* action = static_cast<const KernelAction*>(given);
  if (action != nullptr) program_has_handlers = true;
  if (action != nullptr && guards_signals() && Pointers().can_read(action)) {
    before_foreign_disposition(signal);
    // The front will not stand before this handler, and so cannot see to its mask.
    if (is_handler(action->handler) && dispatch::is_on()) end_guard(abi::Reason::inline_calls);
    if (is_handler(action->handler) && (action->mask >> (SIGBUS - 1) & 1) != 0)
      do_without_bus_errors(abi::Reason::sigbus_blocked);
  }
  const long result = real();
  if (result != 0 || previous == nullptr) return result;
  auto& reported = *static_cast<KernelAction*>(previous);
  struct sigaction revealed {};
  revealed.sa_handler = reported.handler;
  revealed.sa_flags = static_cast<int>(reported.flags);
  std::memcpy(&revealed.sa_mask, &reported.mask, sizeof reported.mask);
  reveal_disposition(signal, revealed);
  reported.handler = revealed.sa_handler;
  reported.flags = static_cast<unsigned>(revealed.sa_flags);
  std::memcpy(&reported.mask, &revealed.sa_mask, sizeof reported.mask);
  return result;
}

long handle_mask_change(int how, const uint64_t* set, uint64_t* previous, RealMaskChange real) {
  if (!dispatch::must_hide() || in_vfork_child()) {
    if (!dispatch::is_on()) dispatch::disarm_thread();
    const bool was_armed = dispatch::is_armed;
    const long result = real(set);
    forget_bus_mask();
    if (!was_armed) dispatch::hide_if_blocked();  // a signal handler may have started the guard meanwhile
    return result;
  }
  const bool was_hidden = dispatch::is_hidden();
  const bool is_named = set != nullptr && (*set & dispatch::kSigsys) != 0;
  // Before the call, which runs the handlers of signals that it unblocks.
  if (set != nullptr && (how == SIG_SETMASK || (how == SIG_BLOCK && is_named)))
    dispatch::set_hidden(is_named);
  if (how == SIG_UNBLOCK && is_named) dispatch::set_hidden(false);
  sigset_t without{};
  if (is_named) *reinterpret_cast<uint64_t*>(&without) = *set & ~dispatch::kSigsys;
  const long result = real(is_named ? reinterpret_cast<uint64_t*>(&without) : set);
  forget_bus_mask();
  if (result == 0 && previous != nullptr && was_hidden) *previous |= dispatch::kSigsys;
  return result;
}

// A thread that is cancelled in the wait keeps its mask, and runs the program's cleanup handlers under it.
long handle_masked_wait(long mask, FunctionRef<long(long mask)> real) {
  const auto* set = reinterpret_cast<const uint64_t*>(mask);
  if (set == nullptr || !dispatch::must_hide() || in_vfork_child() || !Pointers().can_read(set))
    return real(mask);
  const sigset_t without{{*set & ~dispatch::kSigsys}};
  const bool was_hidden = dispatch::is_hidden();
  dispatch::set_hidden((*set & dispatch::kSigsys) != 0);
  const long result = real(reinterpret_cast<long>(&without));
  dispatch::set_blocked(was_hidden);
  return result;
}

}  // namespace readshim::shim
