// A quick path for the commonest rewritten read: not logged, and within a view that the file's binding has
// offered for it with offer_quick_view().
//
// Its cost is the wait for memory. Only if it is this short does the processor see the program's next read
// while it waits, as it would with a hand-written copy.
#pragma once

#include "shim/base/dispositions.h"
#include "shim/base/settings.h"
#include "shim/core/serve.h"
#include "shim/core/tracking.h"
#include "shim/strategies/view.h"

namespace readshim::shim {

// Returns whether it read all `length` bytes. If not, nothing has changed.
template <bool kHasOffset>
[[gnu::always_inline]] inline bool quick_copy(int fd, void* buffer, size_t length, uint64_t offset) {
  Lane* const lane = thread_lane;
  if (rarely(lane == nullptr || !still_active() || bus_mask.load(kRelaxed) != BusMask::open)) return false;
  if (rarely(!is_plain_buffer(buffer, length))) return false;
  // Pools are never unmapped, so both pointers can be followed first and checked together afterwards.
  OpenFile* const file = Descriptors::get_low(fd).file();
  View* const view = file != nullptr ? file->quick_view.load(kAcquire) : nullptr;
  if (view == nullptr) return false;

  // A pin that is set belongs to a copy that a signal handler has interrupted.
  if (rarely(!arch::replace_locally(lane->pin(Pin::quick_view), nullptr, view))) return false;
  arch::store_stack_pointer(lane->quick_frame);
  compiler_fence();
  if (!kHasOffset) lane->pin(Pin::quick_file).store(file, kRelease);
  compiler_fence();
  bool done = Descriptors::get_low(fd).bits() == Slot(file).bits() &&
              file->quick_view.load(kAcquire) == view && lane->pins_are_seen.load(kRelaxed);
  if (!kHasOffset) offset = file->position.peek();
  done = done && offset < view->end && offset + length <= view->end &&
         (kHasOffset || file->position.begin_held(static_cast<int64_t>(offset)));
  if (done) {
    done = view->copy(buffer, length, offset);
    if (!kHasOffset)
      done =
          file->position.finish_held(static_cast<int64_t>(offset), done ? static_cast<int64_t>(length) : 0) &&
          done;
  }
  if (!kHasOffset) lane->pin(Pin::quick_file).store(nullptr, kRelease);
  compiler_fence();
  lane->pin(Pin::quick_view).store(nullptr, kRelease);
  return done;
}

// read or pread: by the quick path if it applies, and otherwise by kFullRead.
template <bool kHasOffset, ssize_t kFullRead(int, void*, size_t, off_t)>
class QuickRead {
 public:
  [[gnu::always_inline]] static ssize_t read(int fd, void* buffer, size_t length, off_t offset) {
    if (!settings.allows_quick_reads) return kFullRead(fd, buffer, length, offset);
    // Here the quick path calls nothing, so it needs no stack frame.
    if (usually(is_short_copy(length) && is_only_thread() &&
                quick_copy<kHasOffset>(fd, buffer, length, offset)))
      return static_cast<ssize_t>(length);
    return with_frame(fd, buffer, length, offset);
  }

 private:
  [[gnu::noinline]] static ssize_t with_frame(int fd, void* buffer, size_t length, off_t offset) {
    test_cancel();
    if (usually(quick_copy<kHasOffset>(fd, buffer, length, offset))) return static_cast<ssize_t>(length);
    return kFullRead(fd, buffer, length, offset);
  }
};

}  // namespace readshim::shim
