// Counting the pages that the program reached through its mappings, from the page tables' present bits.
//
// A fault also maps neighbouring pages, so the count is an upper bound. The kernel leaves that out for a
// range registered with a userfaultfd, which makes it exact; no handler is needed in asynchronous mode.
// That takes Linux 6.7. For older kernels, see eviction.h.
#pragma once

#include <optional>

#include "shim/files/mapping_table.h"

namespace readshim::shim {

// Whether --touch exact is asked for and the kernel can do it.
bool can_count_exactly();
// Whether it cannot for good, and not just while the program is short of descriptors.
bool lacks_fault_watcher();
// Returns whether it took.
bool stop_fault_around(Range range);

// Writes the pages now present in `range` to the trace. Returns false if some could not be counted.
bool count_pages(const Lock& lock, Range range);
// The same, but takes the Lock itself, and only if there may be something to count.
void count_pages_if_mapped(Range range);
// The same for every mapping of the folios that `range` maps, wherever it is.
void count_folios(Range range);
// The same for every mapping of one file, ahead of a truncation that would discard them.
void count_pages_of(const Lock& lock, uint64_t inode_key);
// The last count of an image: of everything, and marked as complete.
void count_all_pages();
// exec failed, so that was not the last count after all.
void resume_counting();

// Hold this from before the count that precedes a prefault until that is settled. A signal handler would
// otherwise use pages without a fault, which an exact count then drops as unused.
class PrefaultScope {
 public:
  explicit PrefaultScope(bool is_prefault = true);

 private:
  std::optional<SignalsHeld> signals_;
};

// A call that has just tried to fault pages in.
struct Prefault {
  Range range;
  uint64_t start;  // ticks
  int64_t result;  // 0 or -errno
  // The program has not had these addresses yet, so no other thread can be using them.
  bool is_new = false;
};
// Writes its time and pages to the trace. A prefaulted page is used without a fault, so that an exact count
// could not tell whether it was. For such a count, this takes the pages out of the page tables again, where
// that can lose neither data nor another thread's touch. The call has been made all the same, so the program
// gets its errors, and the page cache its pages.
void settle_prefault(const Lock& lock, const Prefault& prefault);

}  // namespace readshim::shim
