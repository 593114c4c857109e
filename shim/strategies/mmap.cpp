// The mmap strategy: a read is a copy from a mapping.
#include <algorithm>

#include "shim/base/dispositions.h"
#include "shim/base/sys.h"
#include "shim/strategies/advice.h"
#include "shim/strategies/view.h"

namespace readshim::shim {
namespace {

using abi::Reason;

// Mapping again costs a fault for every page in use, so it waits until this share of the view's size has
// been read from beyond it.
constexpr uint64_t kRemapShare = 64;

constexpr size_t kWindowsPerFile = 1024;
using Windows = std::array<std::atomic<View*>, kWindowsPerFile>;

bool has_holes(int fd) {
  struct stat status {};
  return sys::call(SYS_fstat, fd, &status) != 0 || status.st_blocks * 512 < status.st_size;
}

class Mmap final : public Binding {
 public:
  using Binding::Binding;
  static Needs needs_of(const abi::Rule& /*rule*/) { return {.reads = true, .bus_guard = true}; }

  Reason attach(OpenFile& file, int /*fd*/) override {
    // The rest of a split read starts at a page, and must still be aligned for O_DIRECT.
    if (file.direct && file.alignment > sys::page_size()) return Reason::already_direct;
    if (file.needs_atomic_reads(rule)) return Reason::may_race;
    if (whole_ != nullptr) offer_quick_view(Lock(), file, whole_);
    return Reason::none;
  }

  Served read(const Access& access, char* buffer, size_t length, uint64_t offset) override {
    if (rarely(!can_take_bus_error())) return {0, Reason::sigbus_blocked};
    for (size_t done = 0;;) {
      const uint64_t at = offset + done;
      std::atomic<View*>* home = rule.window == 0 ? &whole_ : window_home(access, at);
      if (home == nullptr) return {done, Reason::no_memory};
      PinnedView view(access.entry, *home);
      if (rarely(!view || at < view->begin || at >= view->end)) {
        const Reason refusal = map_for(access, view, *home, at, length - done);
        if (refusal != Reason::none) return {done, refusal};
      }
      const size_t piece = std::min(length - done, view->end - at);
      if (rarely(!view->copy(buffer + done, piece, at))) {
        view.discard(access, *home);
        return {done, Reason::truncated};
      }
      done += piece;
      if (done == length) return {done};
    }
  }

  void release(const Lock& lock) override {
    drop_view(lock, whole_);
    if (Windows* windows = windows_) {
      for (std::atomic<View*>& window : *windows) drop_view(lock, window);
    }
  }

  void dispose() override {
    if (Windows* windows = windows_) sys::unmap(windows, sizeof *windows);
  }

 private:
  uint64_t window_size() const { return round_up(rule.window, sys::page_size()); }

  // Null when memory runs out.
  std::atomic<View*>* window_home(const Access& access, uint64_t offset) {
    if (windows_.load(kAcquire) == nullptr) {
      const Lock lock;
      if (windows_ == nullptr && may_acquire(access))
        windows_ = reinterpret_cast<Windows*>(sys::allocate(sizeof(Windows)));
    }
    Windows* windows = windows_.load(kAcquire);
    return windows != nullptr ? &(*windows)[offset / window_size() % kWindowsPerFile] : nullptr;
  }

  [[gnu::noinline]] Reason map_for(const Access& access, PinnedView& view, std::atomic<View*>& home,
                                   uint64_t offset, size_t length) {
    OpenFile& file = access.file;
    uint64_t begin = 0;
    uint64_t end = last_page_of(file.size.load(kRelaxed));
    if (offset >= end) return Reason::end_of_file;
    if (rule.window != 0) {
      begin = offset - offset % window_size();
      end = std::min(end, begin + window_size());
    }
    if (view && view->begin == begin) {
      const uint64_t missed = pages_missed_ += length / sys::page_size() + 1;
      if (missed * sys::page_size() < (view->end - begin) / kRemapShare) return Reason::file_grew;
      pages_missed_ = 0;
    }
    // A fault on a hole of such a file allocates memory, which read does not.
    if (file.in_memory() && has_holes(access.fd)) return give_up(access, Reason::sparse_in_memory).reason;
    {
      const Lock lock;
      const Reason refusal = view.remap(access, home, begin, end);
      if (refusal != Reason::none) return refusal == Reason::busy ? refusal : give_up(access, refusal).reason;
      if (file.binding == this) offer_quick_view(lock, file, whole_);
    }
    advise_memory(view->base, end - begin, rule.advice);
    if (rule.populate) populate_memory(view->base, end - begin);
    return Reason::none;
  }

  std::atomic<View*> whole_{nullptr};
  std::atomic<Windows*> windows_{nullptr};
  std::atomic<uint64_t> pages_missed_{0};  // read past the view since the file grew
};

}  // namespace

extern constinit const Strategy kMmapStrategy = Strategy::of<Mmap>();

}  // namespace readshim::shim
