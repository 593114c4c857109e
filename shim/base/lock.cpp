#include "shim/base/lock.h"

#include <linux/futex.h>

#include "shim/base/atomics.h"
#include "shim/base/dispatch.h"
#include "shim/base/sys.h"

namespace readshim::shim {
namespace {

constexpr uint32_t kFree = 0, kTaken = 1, kWaitedFor = 2;
READSHIM_INHERITED std::atomic<uint32_t> state{kFree};
READSHIM_THREAD_LOCAL unsigned lock_depth = 0;
READSHIM_THREAD_LOCAL unsigned signal_depth = 0;

}  // namespace

SignalsHeld::SignalsHeld() {
  const uint64_t held = ~kSynchronousSignals;
  if (signal_depth == 0) sys::call(SYS_rt_sigprocmask, SIG_BLOCK, &held, &previous_, sizeof held);
  ++signal_depth;
}

SignalsHeld::~SignalsHeld() {
  if (--signal_depth > 0) return;
  if (dispatch::must_hide()) previous_ &= ~dispatch::kSigsys;  // the thread may have been armed meanwhile
  sys::call(SYS_rt_sigprocmask, SIG_SETMASK, &previous_, nullptr, sizeof previous_);
}

Lock::Lock() {
  if (lock_depth++ > 0) return;
  uint32_t expected = kFree;
  if (state.compare_exchange_strong(expected, kTaken)) return;
  while (state.exchange(kWaitedFor) != kFree) sys::call(SYS_futex, &state, FUTEX_WAIT_PRIVATE, kWaitedFor);
}

Lock::~Lock() {
  if (--lock_depth == 0 && state.exchange(kFree) == kWaitedFor)
    sys::call(SYS_futex, &state, FUTEX_WAKE_PRIVATE, 1);
}

bool Lock::is_held() { return lock_depth > 0; }

READSHIM_IN_CHILD(unlock, free_the_lock) {
  state = kFree;
  forks_under_way = 0;
}

}  // namespace readshim::shim
