#include "shim/core/copy_hints.h"

#include "shim/abi/kernel.h"
#include "shim/base/sys.h"
#include "shim/files/copies.h"

namespace readshim::shim {
namespace {

// As the kernel does, it goes on past a hole and stops at any other error. The calls are made without the
// Lock, since one may wait for another thread.
long advise_around_copies(Range range, int hint, RealMemoryHint real) {
  const int saved_errno = errno;
  bool met_hole = false;
  while (range.begin < range.end) {
    const Range copy = [&] {
      const Lock lock;
      ++hints_under_way;
      return first_copy_in(lock, range, true);
    }();
    const bool failed = range.begin < copy.begin &&
                        real(reinterpret_cast<void*>(range.begin), copy.begin - range.begin, hint) != 0;
    --hints_under_way;
    if (failed && errno != ENOMEM) return -1;
    met_hole = met_hole || failed;
    range.begin = copy.end;
  }
  errno = met_hole ? ENOMEM : saved_errno;
  return met_hole ? -1 : 0;
}

}  // namespace

long advise_copies(Range range, int hint, RealMemoryHint real) {
  auto* address = reinterpret_cast<void*>(range.begin);
  ++hints_under_way;
  const bool is_plain = !may_overlap_copy(range);
  const long plain_result = is_plain ? real(address, range.end - range.begin, hint) : 0;
  --hints_under_way;
  if (is_plain) return plain_result;
  bool is_ready = true;
  switch (hint) {
    // A mapping would fetch its pages again, and a read-only copy would come back as zeros or from swap.
    case abi::kMadvDontneedLocked:
      if (real(address, 0, hint) != 0) return -1;  // before Linux 5.18
      [[fallthrough]];
    case MADV_DONTNEED:
    case MADV_COLD:
    case MADV_PAGEOUT:
      return advise_around_copies(range, hint, real);
    case MADV_WILLNEED:
    case abi::kMadvPopulateRead:
      break;
    case MADV_NORMAL:
    case MADV_RANDOM:
    case MADV_SEQUENTIAL:
    case MADV_DONTFORK:
    case MADV_DOFORK:
    case MADV_HUGEPAGE:
    case MADV_NOHUGEPAGE:
    case MADV_DONTDUMP:
    case MADV_DODUMP:
      is_ready = repeat_on_reserves(range, SYS_madvise, hint);
      break;
    default:
      is_ready = restore_read_only_mappings(range, abi::Reason::mapping_changed);
  }
  return is_ready ? real(address, range.end - range.begin, hint) : sys::to_libc(-EAGAIN);
}

}  // namespace readshim::shim
