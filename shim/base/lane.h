// A lane is the state that one call through the shim may use without a lock. A thread has one, and one
// more for each level at which its signal handlers interrupt the shim.
#pragma once

#include <array>
#include <climits>
#include <span>

#include "shim/abi/call_codec.h"
#include "shim/abi/trace_format.h"
#include "shim/base/arch.h"
#include "shim/base/atomics.h"
#include "shim/base/fork.h"
#include "shim/base/threading.h"

namespace readshim::shim {

class Entry;

// Hazard pointers: an object that a lane has pinned is not freed or reused.
// The quick ones belong to core/quick_copy.h, which does not hold the lane.
enum class Pin : uint8_t { file, view, quick_file, quick_view };

struct alignas(64) Lane {
  std::atomic<const Entry*> holder{nullptr};
  std::array<std::atomic<void*>, 4> pins{};
  // Whether is_pinned() looks at this lane, and no fence is needed. Check it after setting a pin.
  std::atomic<bool> pins_are_seen{false};
  uint64_t quick_frame = 0;                         // the stack pointer of the copy that has the quick pins
  std::array<std::atomic<Lane*>*, 2> turnstiles{};  // those that it holds
  // A signal handler has saved its context, and so may come back to the call that it interrupted, or to the
  // quick copy, after a long jump.
  const Entry* resumable_holder = nullptr;
  uint64_t resumable_frame = 0;
  Lane* nested = nullptr;
  uint32_t thread = 0;
  bool appending = false;  // still true when a handler jumped out of an append
  abi::Chunk* chunk = nullptr;
  uint64_t chunk_bytes = 0;  // of all its chunks so far
  abi::CallCodec codec;
  std::span<char> bounce;
  std::array<char, PATH_MAX> scratch;  // the program's stack may be tiny

  std::atomic<void*>& pin(Pin which) { return pins[static_cast<size_t>(which)]; }
};

inline READSHIM_THREAD_LOCAL Lane* thread_lane = nullptr;
// Set where the kernel has no membarrier, so that readers must pay for a fence.
inline READSHIM_INHERITED std::atomic<bool> pins_need_fence{false};

// Holds a lane for one call. Functions that use the lane take it as proof.
class Entry {
 public:
  Entry() {
    if (!claim(thread_lane, nullptr)) [[unlikely]] {
      find_free_lane();
    }
  }
  ~Entry() { leave(); }
  Entry(const Entry&) = delete;
  Entry& operator=(const Entry&) = delete;

  // False when memory ran out.
  explicit operator bool() const { return lane_ != nullptr; }
  Lane& lane() const { return *lane_; }

  void leave() {
    if (lane_ == nullptr) return;
    unpin(Pin::file);
    compiler_fence();
    lane_->holder.store(nullptr, kRelaxed);
    compiler_fence();
    lane_ = nullptr;
  }

  // The caller must then check that the object is still published.
  void pin(Pin which, void* object) const {
    lane_->pin(which).store(object, kRelease);
    compiler_fence();
    if (!lane_->pins_are_seen.load(kRelaxed)) [[unlikely]] {
      show_pin(which, object);
    }
    compiler_fence();
  }
  void unpin(Pin which) const { lane_->pin(which).store(nullptr, kRelease); }

 private:
  void show_pin(Pin which, void* object) const;
  // In one instruction, since a signal handler may switch to another coroutine and leave it holding the lane.
  [[gnu::always_inline]] bool claim(Lane* lane, const Entry* holder) {
    lane_ = lane;
    compiler_fence();
    return lane != nullptr && arch::replace_locally(lane->holder, holder, this);
  }
  void find_free_lane();
  bool is_abandoned(const Lane& lane, const Entry* holder) const;

  Lane* lane_ = nullptr;
};

// Lets one lane at a time use something, and makes no other wait. A lane that is left in mid-turn, by a long
// jump or a cancellation, gives its turn up when it is cleared.
class Turnstile {
 public:
  class Turn {
   public:
    Turn(Turnstile& turnstile, const Entry& entry)
        : noted_(entry.lane().turnstiles[entry.lane().turnstiles[0] != nullptr ? 1 : 0]) {
      noted_ = &turnstile.user_;
      Lane* nobody = nullptr;
      taken_ = turnstile.user_.compare_exchange_strong(nobody, &entry.lane());
    }
    ~Turn() {
      if (taken_ && noted_ != nullptr) noted_->store(nullptr, kRelease);
      compiler_fence();
      noted_ = nullptr;
    }
    Turn(const Turn&) = delete;
    Turn& operator=(const Turn&) = delete;

    // False if another lane has it.
    explicit operator bool() const { return taken_; }

   private:
    std::atomic<Lane*>*& noted_;
    bool taken_;
  };

 private:
  std::atomic<Lane*> user_{nullptr};
};

void start_lanes();
// Call once there are thread_functions.
void return_lanes_at_thread_exit();
// Makes readers pay for a fence from now on, so that membarrier is not needed.
void do_without_barriers();
// Frees a lane whose Entry will never end.
void clear_lane(Lane& lane);
// This thread's calls that hold a lane or make a quick copy, those that signal handlers interrupted included.
int calls_under_way();

// Makes every thread's pins visible. Call it between unpublishing an object and is_pinned().
void flush_pins();
bool is_pinned(const void* object);
// Waits until each other thread has once let go of an unpublished object, or for a second: a long jump may
// have left a pin behind.
void wait_for_other_users(const void* object);

}  // namespace readshim::shim
