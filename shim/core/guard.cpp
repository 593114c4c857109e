#include "shim/core/guard.h"

#include "shim/base/clock.h"
#include "shim/base/dispatch.h"
#include "shim/base/dispositions.h"
#include "shim/base/libc.h"
#include "shim/base/modules.h"
#include "shim/base/settings.h"
#include "shim/core/bindings.h"
#include "shim/core/mappings.h"
#include "shim/core/seccomp.h"
#include "shim/core/system_call_table.h"
#include "shim/core/system_calls.h"
#include "shim/core/tracking.h"
#include "shim/files/code_scan.h"
#include "shim/files/copies.h"
#include "shim/files/sharing.h"
#include "shim/files/watchers.h"

namespace readshim::shim {
namespace {

using abi::Reason;

// A trap costs about 3 us. These keep all of them under 2% of one processor, after the first 10 ms.
constexpr uint64_t kTrapIntervalNs = 200'000;
constexpr uint64_t kTrapsInABurst = 4096;
// Each trap moves this time on by kTrapIntervalNs. Too far ahead of the clock, traps are too frequent.
READSHIM_PER_PROCESS(std::atomic<uint64_t>, traps_paid_at);
READSHIM_INHERITED std::atomic<uint64_t> next_look_for_debugger{0};

bool can_afford_a_trap(uint64_t now) {
  raise_to(traps_paid_at, now);
  return traps_paid_at.fetch_add(kTrapIntervalNs, kRelaxed) - now < kTrapsInABurst * kTrapIntervalNs;
}

// A debugger that attaches later stops the program at the first trap. That takes long enough for the next
// check to be due, so the guard ends before a second trap.
bool has_gained_a_debugger(uint64_t now) {
  constexpr uint64_t kBetweenLooksNs = 10'000'000;
  if (now < next_look_for_debugger.load(kRelaxed)) return false;
  next_look_for_debugger.store(now + kBetweenLooksNs, kRelaxed);
  return look_at_process().has_debugger;
}

Reason refusal_to_follow(const siginfo_t& info, bool is_libcs, const std::array<long, 6>& arguments) {
  if (info.si_arch != arch::kAuditArchitecture || !can_be_made_in_a_handler(info.si_syscall, arguments[0]) ||
      (has_protection_keys && !is_libcs))
    return Reason::inline_calls;
  const uint64_t now = nanoseconds(CLOCK_MONOTONIC);
  if (active() && has_gained_a_debugger(now)) return Reason::debugged;
  // Loading a library takes a few calls, and far longer than their traps.
  const bool is_free =
      segment_at(module_at(libc().loader_base), reinterpret_cast<uint64_t>(info.si_call_addr)) != nullptr;
  return is_free || can_afford_a_trap(now) ? Reason::none : Reason::many_inline_calls;
}

void on_inline_call(const siginfo_t& info, ucontext_t& context) {
  const int saved_errno = errno;
  const arch::TrappedCall call{context};
  // The loader's calls and the vDSO's are libc's own business, like those that it makes inside fopen. With
  // the Lock, the call comes from a library that the shim itself has called.
  const bool is_libcs = libc().has_code_at(reinterpret_cast<uint64_t>(info.si_call_addr)) || Lock::is_held();
  // If the shim stands down for a filter, that must not bind this handler's return.
  const bool was_hidden = dispatch::is_hidden();
  examine_filter(info.si_syscall, call.arguments()[0], call.arguments()[1], call.arguments()[2]);
  const Reason refusal =
      dispatch::is_on() ? refusal_to_follow(info, is_libcs, call.arguments()) : Reason::inline_calls;
  if (refusal != Reason::none) {
    end_guard(refusal);
    dispatch::disarm_thread();
    if (was_hidden) sigaddset(&context.uc_sigmask, SIGSYS);
    call.make_again();
  } else if (is_libcs) {
    call.answer(sys::call_as_asked(info.si_syscall, call.arguments()));
  } else {
    const long result = handle_system_call(sys::gate, info.si_syscall, call.arguments());
    call.answer(result == -1 ? -errno : result);
    if (was_hidden && !dispatch::is_armed)
      sigaddset(&context.uc_sigmask, SIGSYS);  // the call ended a session
  }
  errno = saved_errno;
}

Reason try_to_start() {
  const ProcessState process = look_at_process();
  if (settings.standby && !process.has_one_thread) return Reason::unguarded_threads;
  if (arch::kCanScanCode)
    return !process.has_one_thread || has_inline_calls() ? Reason::inline_calls : Reason::none;
  if (process.has_debugger) return Reason::debugged;
  if (!dispatch::is_available()) return Reason::no_guard;
  if (!process.has_one_thread ||
      !catch_inline_calls({on_inline_call, [] { end_guard(Reason::inline_calls); }}))
    return Reason::inline_calls;
  return dispatch::start() ? Reason::none : Reason::no_guard;
}

// Until now, an inline call could have closed any descriptor or passed it on.
void distrust_descriptors() {
  Descriptors::for_each(0, INT_MAX, [](int fd) {
    forget_if_replaced(fd);
    with_known_file(fd, [&](OpenFile& file) {
      if (!file.current_binding().rule.libc_only) share_position(file, fd);
    });
  });
}

void let_go_of_state(const Lock& lock, Reason reason) {
  Descriptors::for_each(0, INT_MAX, [&](int fd) {
    with_known_file(fd, [&](OpenFile& file) {
      file.for_each_binding([&](Binding& binding) {
        if (!binding.needs.takes_files() || refusal_to_keep_state(binding.rule) == Reason::none) return;
        share_position(file, fd);
        if (binding.holds_resources) binding.release(lock);
      });
    });
  });
  restore_mappings(kAllAddresses, reason);
}

}  // namespace

Reason require_guard(const abi::Rule& rule) {
  if (refusal_to_keep_state(rule) == kGuardNotStarted) start_guard();
  return refusal_to_keep_state(rule);
}

void start_guard() {
  if (guard_refusal != kGuardNotStarted || !policy_needs.guard) return;
  const int saved_errno = errno;
  const Lock lock;
  if (guard_refusal != kGuardNotStarted) return;
  const Reason refusal = try_to_start();
  if (refusal == Reason::none) distrust_descriptors();
  guard_refusal = refusal;
  errno = saved_errno;
}

// No inline call is let through until the state is gone: another thread that is trapped meanwhile either
// has its call followed, or comes here and waits for the Lock.
void end_guard(Reason reason) {
  if (!policy_needs.takes_files() || !active()) return;
  const int saved_errno = errno;
  const Lock lock;
  const Reason before = guard_refusal;
  if (before == Reason::none || before == kGuardNotStarted || reason == Reason::bound_to_libc) {
    guard_refusal = reason;
    let_go_of_state(lock, reason);
    dispatch::stop();
  }
  errno = saved_errno;
}

void pause_guard() {
  policy_needs.guard = false;
  if (guard_refusal == Reason::none || guard_refusal == Reason::unguarded_threads)
    guard_refusal = kGuardNotStarted;
  dispatch::stop();
}

void before_new_code() {
  if (guard_refusal != Reason::none || !active()) return;
  if (!arch::kCanScanCode) {
    if (has_gained_a_debugger(nanoseconds(CLOCK_MONOTONIC))) end_guard(Reason::debugged);
    return;
  }
  // The next file that a strategy wants is a reason to scan again, which takes a while each time.
  constexpr int kMostScans = 8;
  static READSHIM_INHERITED std::atomic<int> scans{0};
  end_guard(Reason::inline_calls);
  if (is_only_thread() && ++scans < kMostScans) guard_refusal = kGuardNotStarted;
}

}  // namespace readshim::shim
