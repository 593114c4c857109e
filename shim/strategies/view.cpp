#include "shim/strategies/view.h"

#include <utility>

#include "shim/base/clock.h"
#include "shim/base/dispositions.h"
#include "shim/base/hash.h"
#include "shim/base/pool.h"
#include "shim/files/descriptors.h"
#include "shim/files/identify.h"
#include "shim/files/mounts.h"
#include "shim/strategies/view_limit.h"

namespace readshim::shim {
namespace {

using abi::Reason;

// A quarter of 47 address bits.
constexpr uint64_t kMaxViewBytes = uint64_t{1} << 45;

READSHIM_PER_PROCESS(Pool<View>, views);
READSHIM_PER_PROCESS(size_t, view_count);
READSHIM_PER_PROCESS(uint64_t, view_bytes);
READSHIM_PER_PROCESS(size_t, lingering);  // dropped, but still pinned when we last looked
READSHIM_INHERITED Reason lasting_refusal = Reason::none;
READSHIM_INHERITED std::atomic<uint64_t> page_bytes{0};

uint64_t page() {
  if (page_bytes.load(kRelaxed) == 0) page_bytes.store(sys::page_size(), kRelaxed);
  return page_bytes.load(kRelaxed);
}
uint64_t data_length(const View& view) { return view.end - view.begin; }

// Replaces the file's pages with zeros, which is what a copy in progress then reads, to no effect.
bool blank(View& view) {
  constexpr int kFlags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED | MAP_NORESERVE;
  view.marker = 1;  // real markers are even
  return sys::map(view.base + data_length(view), page(), PROT_READ | PROT_WRITE, kFlags) != nullptr &&
         (data_length(view) == 0 || sys::map(view.base, data_length(view), PROT_READ, kFlags) != nullptr);
}

// The views that this thread, and the frames that its signal handlers have interrupted, may be copying from.
template <class Visit>
void for_each_own_view(Visit visit) {
  for (Lane* lane = thread_lane; lane != nullptr; lane = lane->nested) {
    for (const Pin pin : {Pin::view, Pin::quick_view}) {
      auto* view = static_cast<View*>(lane->pin(pin).load(kRelaxed));
      if (view != nullptr && view->base != nullptr) visit(*view);
    }
  }
}

bool claim_fault(const void* address) {
  bool repaired = false;
  for_each_own_view([&](View& view) {
    const auto distance = reinterpret_cast<uint64_t>(address) - reinterpret_cast<uint64_t>(view.base);
    if (distance < data_length(view) + page()) repaired = blank(view);
  });
  return repaired;
}

void unmap(View& view) {
  sys::unmap(view.base, data_length(view) + page());
  view.base = nullptr;
  --view_count;
  view_bytes -= data_length(view);
  views.give(&view);
}

void unmap_lingering() {
  if (lingering == 0) return;
  views.for_each([](View& view) {
    if (view.base == nullptr || view.home != nullptr || is_pinned(&view)) return;
    unmap(view);
    --lingering;
  });
}

Reason refusal_to_map(const Access& access, uint64_t length) {
  if (const Reason refusal = refusal_of_views(access.file, access.fd, access.binding.rule);
      refusal != Reason::none)
    return refusal;
  // The view would keep the file's lock after a ring had closed its last descriptor.
  if (closes_may_be_unseen && access.file.locked) return Reason::locked_beside_ring;
  if (lasting_refusal != Reason::none) return lasting_refusal;
  if (sys::is_memory_limited()) return Reason::address_limit;
  if (!has_room_for_view(view_count) || view_bytes + length > kMaxViewBytes) return Reason::mapping_limit;
  return catch_bus_errors(claim_fault) ? Reason::none : Reason::sigbus_unhandled;
}

char* map_with_marker_page(const Access& access, uint64_t begin, uint64_t end) {
  // Shared fails where the cache may be stale, as on FUSE with direct_io; but it would stop a memfd being
  // sealed.
  const int type = access.file.in_memory() ? MAP_PRIVATE : MAP_SHARED;
  const uint64_t length = end - begin + page();
  char* base = sys::map_apart(length, PROT_READ, type, access.fd, begin);
  if (base == nullptr) return nullptr;
  char* last =
      sys::map(base + (end - begin), page(), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_FIXED, access.fd, end);
  // In a child, the mapping would keep the file's flock after both had closed it.
  if (last == nullptr || sys::call(SYS_madvise, base, length, MADV_DONTFORK) != 0 ||
      !Descriptors::names(access.fd, access.file)) {
    sys::unmap(base, length);
    return nullptr;
  }
  sys::call(SYS_madvise, last, page(), MADV_RANDOM);  // fetch that page alone
  return base;
}

}  // namespace

uint64_t last_page_of(uint64_t size) { return size == 0 ? 0 : round_down(size - 1, page()); }

Reason PinnedView::remap(const Access& access, std::atomic<View*>& home, uint64_t begin, uint64_t end) {
  const Lock lock;
  view_ = home;
  const bool done_meanwhile = view_ != nullptr && view_->begin == begin && view_->end == end;
  if (!done_meanwhile) view_ = nullptr;
  entry_.pin(Pin::view, view_);
  if (done_meanwhile) return Reason::none;
  if (!may_acquire(access)) return Reason::busy;
  drop_view(lock, home);
  if (const Reason refusal = refusal_to_map(access, end - begin); refusal != Reason::none) return refusal;
  View* view = views.take();
  char* base = view != nullptr ? map_with_marker_page(access, begin, end) : nullptr;
  if (base == nullptr) {
    if (view != nullptr) views.give(view);
    return Reason::map_failed;
  }
  const uint64_t marker = mix(ticks(), reinterpret_cast<uint64_t>(base)) << 2 | 2;
  view->base = base;
  view->begin = begin;
  view->end = end;
  view->marker_address = base + (end - begin);
  view->marker = marker;
  view->home = &home;
  ++view_count;
  view_bytes += end - begin;
  entry_.pin(Pin::view, view_ = view);
  *static_cast<volatile uint64_t*>(view->marker_address) = marker;
  home = view;
  return Reason::none;
}

void PinnedView::discard(const Access& access, std::atomic<View*>& home) {
  const Lock lock;
  const bool still_published = home == view_;
  entry_.pin(Pin::view, view_ = nullptr);
  if (still_published) drop_view(lock, home);
  refresh_size(access.file, access.fd);
}

void offer_quick_view(const Lock& /*lock*/, OpenFile& file, const std::atomic<View*>& home) {
  View* view = home;
  if (view == nullptr || file.direct || pins_need_fence || closes_may_be_unseen) return;
  view->quick_view = &file.quick_view;
  file.quick_view = view;
}

void drop_view(const Lock& /*lock*/, std::atomic<View*>& home) {
  if (home.load(kRelaxed) == nullptr) return;
  View* view = home.exchange(nullptr);
  if (View* offered = view; view->quick_view != nullptr)
    std::exchange(view->quick_view, nullptr)->compare_exchange_strong(offered, nullptr);
  flush_pins();
  unmap_lingering();
  view->home = nullptr;
  if (is_pinned(view)) {
    blank(*view);
    ++lingering;
  } else {
    unmap(*view);
  }
}

bool drop_all_views(Reason refusal) {
  const Lock lock;
  if (refusal != Reason::none) lasting_refusal = refusal;
  const bool any = view_count > lingering;
  views.for_each([&](View& view) {
    if (view.home != nullptr) drop_view(lock, *view.home);
  });
  return any;
}

READSHIM_IN_CHILD(release, let_go_of_views) {
  // The child has none of the views. If a signal handler forked, it returns to a read that may be about to
  // use one, and must find the file truncated or the view gone.
  if (calls_under_way() > 0) {
    views.for_each([](View& view) {
      if (view.base != nullptr) blank(view);
      if (view.home != nullptr) *view.home = nullptr;
      if (view.quick_view != nullptr) *view.quick_view = nullptr;
    });
  }
  if (lasting_refusal == Reason::memory_locked) lasting_refusal = Reason::none;  // fork ends mlockall
}

}  // namespace readshim::shim
