// The shim's own mappings of files, made safe against truncation.
//
//   | file bytes begin .. end, read-only | the next page: private, holding a marker |
//
// A truncation in mid-page gives zeros and no signal. But any truncation below `end` also discards the page
// after it, private copy included; so a copy is good if the marker is still there afterwards. If a truncation
// does raise SIGBUS, the handler maps zeros over the view and spoils the marker, and the copy runs on.
//
// XFS clears the rest of the truncated block first, and discards the marker afterwards. There a copy can be
// trusted only on the user's word that no truncation races with it.
#pragma once

#include <cstring>

#include "shim/base/lock.h"
#include "shim/strategies/strategy.h"

namespace readshim::shim {

// Copies from kMove to twice kMove bytes, with two moves that may overlap.
template <size_t kMove>
[[gnu::always_inline]] inline void copy_both_ends(char* to, const char* from, size_t length) {
  std::memcpy(to, from, kMove);
  std::memcpy(to + length - kMove, from + length - kMove, kMove);
}

// For these, calling memcpy costs more than the copy.
constexpr bool is_short_copy(size_t length) { return length >= 8 && length <= 64; }

[[gnu::always_inline]] inline void copy_bytes(char* to, const char* from, size_t length) {
  if (!is_short_copy(length)) {
    // memcpy loads its last bytes first. From cold, a fault that far ahead would break up the kernel's
    // read-ahead.
    constexpr size_t kStep = 64 << 10;
    for (; rarely(length > kStep); to += kStep, from += kStep, length -= kStep) std::memcpy(to, from, kStep);
    std::memcpy(to, from, length);
  } else if (usually(length >= 32)) {
    copy_both_ends<32>(to, from, length);
  } else if (length >= 16) {
    copy_both_ends<16>(to, from, length);
  } else {
    copy_both_ends<8>(to, from, length);
  }
}

struct View {
  char* base = nullptr;
  uint64_t begin = 0;
  uint64_t end = 0;
  void* marker_address = nullptr;
  std::atomic<uint64_t> marker{0};
  std::atomic<View*>* home = nullptr;        // where it is published; null once it is not
  std::atomic<View*>* quick_view = nullptr;  // the file's, if it was offered there too

  // Only while pinned, and while the thread can take SIGBUS.
  [[gnu::always_inline]] bool intact() const {
    std::atomic_thread_fence(kAcquire);
    const uint64_t found = *static_cast<const volatile uint64_t*>(marker_address);
    compiler_fence();
    return found == marker.load(kAcquire);
  }

  // False if the file was truncated. The check before the copy keeps zeros out of the buffer; the one after
  // it catches a race.
  [[gnu::always_inline]] bool copy(void* buffer, size_t length, uint64_t offset) const {
    if (!intact()) return false;
    copy_bytes(static_cast<char*>(buffer), base + (offset - begin), length);
    return intact();
  }
};

// Keeps the view published at `home`, if any, mapped for as long as this lives.
class PinnedView {
 public:
  PinnedView(const Entry& entry, const std::atomic<View*>& home) : entry_(entry), view_(home.load(kAcquire)) {
    while (true) {
      entry.pin(Pin::view, view_);
      View* again = home.load(kAcquire);
      if (again == view_) break;
      view_ = again;
    }
  }
  ~PinnedView() { entry_.unpin(Pin::view); }
  PinnedView(const PinnedView&) = delete;
  PinnedView& operator=(const PinnedView&) = delete;

  explicit operator bool() const { return view_ != nullptr; }
  const View* operator->() const { return view_; }

  // Maps a range, whose end must be a page of the file, in place of whatever `home` has, and pins it.
  // Any refusal but Reason::busy is likely to be repeated.
  abi::Reason remap(const Access& access, std::atomic<View*>& home, uint64_t begin, uint64_t end);
  // The file was truncated: drops the view and learns the new size.
  void discard(const Access& access, std::atomic<View*>& home);

 private:
  const Entry& entry_;
  View* view_;
};

// Where the last page of a file begins. No view's bytes reach past that.
uint64_t last_page_of(uint64_t size);

// Lets core/quick_copy.h serve the file's unlogged reads from a view that starts at offset 0, if `home` has
// one. That path looks at nothing else, so the offer is declined while reads of the file need any check, and
// whatever brings one about must withdraw it: by dropping the view, giving up, or swapping the binding.
void offer_quick_view(const Lock& lock, OpenFile& file, const std::atomic<View*>& home);

// The mapping stops referring to the file before this returns, so that it holds no flock.
void drop_view(const Lock& lock, std::atomic<View*>& home);
// Drops every view, and refuses new ones for this reason unless it is Reason::none. Returns whether there
// were any.
bool drop_all_views(abi::Reason refusal);

}  // namespace readshim::shim
