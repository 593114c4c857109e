#include "shim/base/lane.h"

#include <linux/membarrier.h>
#include <pthread.h>

#include <algorithm>
#include <bit>
#include <optional>

#include "shim/base/clock.h"
#include "shim/base/pool.h"

namespace readshim::shim {
namespace {

READSHIM_PER_PROCESS(Pool<Lane>, lanes);
READSHIM_INHERITED pthread_key_t exit_key = 0;
READSHIM_INHERITED bool has_exit_key = false;

// A process may have thousands of threads that read once and then sleep. Freeing anything would be slow if it
// had to look at all their pins, so it looks only at the lanes whose bit is set here, and at those numbered
// too high to have one. Now and then idle lanes lose their bits, and each sets its own at its next pin.
constexpr uint32_t kLanesWithABit = 1 << 16;
READSHIM_INHERITED std::array<std::atomic<uint64_t>, kLanesWithABit / 64> watched{};
READSHIM_PER_PROCESS(std::atomic<uint32_t>, lanes_watched);

READSHIM_IN_CHILD(release, watch_none) {
  for (uint32_t i = 0; i < std::min(lanes.count(), kLanesWithABit); i += 64) watched[i / 64] = 0;
}

template <class Visit>
void for_each_watched(Visit visit) {
  const uint32_t count = lanes.count();
  for (uint32_t first = 0; first < std::min(count, kLanesWithABit); first += 64) {
    for (uint64_t bits = watched[first / 64]; bits != 0; bits &= bits - 1) {
      if (const uint32_t index = first + std::countr_zero(bits); index < count) visit(lanes[index]);
    }
  }
  for (uint32_t index = kLanesWithABit; index < count; ++index) visit(lanes[index]);
}

void watch(const Lock& /*lock*/, Lane& lane) {
  const uint32_t index = Pool<Lane>::index_of(lane);
  const uint64_t bit = uint64_t{1} << index % 64;
  if (index < kLanesWithABit && (watched[index / 64].fetch_or(bit) & bit) == 0) ++lanes_watched;
  lane.pins_are_seen = !pins_need_fence;
}

// After the barrier, a thread has either shown us its pin or will find that it must ask to be watched again.
void stop_watching_idle_lanes() {
  const Lock lock;
  for_each_watched([](Lane& lane) { lane.pins_are_seen = false; });
  const bool is_flushed = sys::call(SYS_membarrier, MEMBARRIER_CMD_PRIVATE_EXPEDITED) == 0;
  for_each_watched([&](Lane& lane) {
    const uint32_t index = Pool<Lane>::index_of(lane);
    const bool has_pin =
        std::ranges::any_of(lane.pins, [](const auto& pin) { return pin.load() != nullptr; });
    if (has_pin || !is_flushed || &lane == thread_lane || index >= kLanesWithABit) {
      lane.pins_are_seen = true;
    } else {
      watched[index / 64] &= ~(uint64_t{1} << index % 64);
      --lanes_watched;
    }
  });
}

bool holds(const Lane& lane, const void* object) {
  return std::ranges::any_of(lane.pins, [&](const auto& pin) { return pin.load(kAcquire) == object; });
}

// The next thread carries on in the same chunk, so short threads cost neither memory nor trace.
void return_lanes(void* /*unused*/) {
  const SignalsHeld held;
  for (Lane* lane = thread_lane; lane != nullptr;) {
    Lane* nested = lane->nested;
    clear_lane(*lane);
    for (auto& pin : lane->pins) pin.store(nullptr, kRelease);
    lane->nested = nullptr;
    lanes.give(lane);
    lane = nested;
  }
  thread_lane = nullptr;
}

Lane* new_lane() {
  Lane* lane = lanes.take();
  if (lane == nullptr) return nullptr;
  if (!lane->pins_are_seen) watch(Lock(), *lane);
  lane->thread = static_cast<uint32_t>(sys::call(SYS_gettid));
  if (has_exit_key) thread_functions.set_key(exit_key, lane);
  return lane;
}

// Registering is instant while the process has one thread, and takes milliseconds afterwards.
void register_for_barriers() {
  pins_need_fence = sys::call(SYS_membarrier, MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED) != 0;
}

}  // namespace

// A long jump or a cancellation skips the destructor. The stack tells: a live Entry still names its lane,
// and cannot be where this one is.
__attribute__((no_sanitize("address", "thread"))) bool Entry::is_abandoned(const Lane& lane,
                                                                           const Entry* holder) const {
  return holder == nullptr || holder == this || !sys::is_readable(holder) || holder->lane_ != &lane;
}

void Entry::find_free_lane() {
  // No other coroutine may run between finding that a lane is abandoned and taking it.
  std::optional<SignalsHeld> held;
  for (Lane** link = &thread_lane;;) {
    Lane* lane = *link;
    if (claim(lane, nullptr)) return;
    lane_ = nullptr;
    if (lane != nullptr && !is_abandoned(*lane, lane->holder.load(kRelaxed))) {
      link = &lane->nested;
    } else if (!held) {
      held.emplace();
    } else if (lane != nullptr) {
      clear_lane(*lane);
    } else if ((*link = new_lane()) == nullptr) {
      return;
    }
  }
}

void Entry::show_pin(Pin which, void* object) const {
  if (pins_need_fence) {
    lane_->pin(which).exchange(object);
  } else if (object != nullptr) {
    watch(Lock(), *lane_);
  }
}

void clear_lane(Lane& lane) {
  for (std::atomic<Lane*>*& turnstile : lane.turnstiles) {
    if (Lane* user = &lane; turnstile != nullptr) turnstile->compare_exchange_strong(user, nullptr);
    turnstile = nullptr;
  }
  for (const Pin pin : {Pin::file, Pin::view}) lane.pin(pin).store(nullptr, kRelease);
  lane.resumable_holder = nullptr;
  lane.holder.store(nullptr, kRelaxed);
}

int calls_under_way() {
  int calls = 0;
  for (Lane* lane = thread_lane; lane != nullptr; lane = lane->nested) {
    calls += (lane->holder.load(kRelaxed) != nullptr ? 1 : 0) +
             (lane->pin(Pin::quick_view).load(kRelaxed) != nullptr ? 1 : 0);
  }
  return calls;
}

void start_lanes() { register_for_barriers(); }

void return_lanes_at_thread_exit() {
  // glibc allocates for keys from the 33rd on, and the caller may be inside malloc.
  has_exit_key = thread_functions.make_key(&exit_key, return_lanes) == 0 && exit_key < 32;
}

// A thread that finds its lane unwatched waits for the Lock, and then sees that it needs a fence.
void do_without_barriers() {
  const Lock lock;
  if (pins_need_fence) return;
  lanes.for_each([&](Lane& lane) {
    watch(lock, lane);
    lane.pins_are_seen = false;
  });
  sys::call(SYS_membarrier, MEMBARRIER_CMD_PRIVATE_EXPEDITED);
  pins_need_fence = true;
}

READSHIM_IN_CHILD(forget, leave_the_parents_lanes) {
  thread_lane = nullptr;
  register_for_barriers();
}

void flush_pins() {
  // Either call is a full fence here; a lane watched later sees what was unpublished before it.
  static READSHIM_INHERITED std::atomic<uint32_t> fence{0};
  const uint32_t flushes = ++fence;
  if (pins_need_fence) return;
  constexpr uint32_t kFewLanes = 16;
  constexpr uint32_t kFlushesInASweep = 32;
  const bool only_ours = lanes_watched == 1 && thread_lane != nullptr && thread_lane->pins_are_seen &&
                         lanes.count() <= kLanesWithABit;
  if (lanes_watched > kFewLanes && flushes % kFlushesInASweep == 0) {
    stop_watching_idle_lanes();
  } else if (!only_ours) {
    sys::call(SYS_membarrier, MEMBARRIER_CMD_PRIVATE_EXPEDITED);
  }
}

bool is_pinned(const void* object) {
  bool pinned = false;
  for_each_watched([&](const Lane& lane) { pinned = pinned || holds(lane, object); });
  return pinned;
}

void wait_for_other_users(const void* object) {
  constexpr timespec kPause{0, 20'000};
  const uint64_t deadline = nanoseconds(CLOCK_MONOTONIC) + 1'000'000'000;
  flush_pins();
  for_each_watched([&](const Lane& lane) {
    for (const Lane* own = thread_lane; own != nullptr; own = own->nested) {
      if (own == &lane) return;
    }
    while (holds(lane, object) && nanoseconds(CLOCK_MONOTONIC) < deadline) sys::call(SYS_nanosleep, &kPause);
  });
}

}  // namespace readshim::shim
