#include "analyzer/analysis/summary/coverage.h"

#include <algorithm>
#include <functional>

namespace readshim {
namespace {

// One thing that can be missing, and what follows if it is.
struct Loss {
  bool has_happened;
  Seen leaves;
  bool is_incomplete;
};

auto losses_of(const Coverage& seen) {
  // The kernel counts the bytes that each process reads, which shows whether a loss was large. Without that
  // count, it may have been.
  const Seen some = seen.unseen_bytes ? Seen::most : Seen::little;
  return std::to_array<Loss>({
      {!seen.traced, Seen::nothing, true},
      {seen.material_unseen_bytes() > 0 || seen.has_asynchronous_reads(), Seen::little, false},
      {seen.has(abi::kGapPolledRing | abi::kGapHidden | abi::kGapReads), Seen::little, true},
      {seen.has(abi::kGapSeccomp | abi::kGapSharedClone | abi::kGapForeignCalls), some, true},
      {seen.has(abi::kGapStdio), some, false},
      {seen.lost_calls + seen.lost_events + seen.lost_children > 0 || !seen.problems.empty(), some, true},
      {seen.has_untraced_program(), some, true},
      {!seen.untraced.empty() || seen.unfinished_processes > 0, Seen::all, true},
      {seen.dropped_calls + seen.unnamed_reads > 0 || seen.has(abi::kGapTraceFull | abi::kGapUnnamedFiles),
       Seen::all, true},
  });
}

}  // namespace

Seen Coverage::reads() const {
  Seen seen = Seen::all;
  for (const Loss loss : losses_of(*this)) seen = std::min(seen, loss.has_happened ? loss.leaves : seen);
  return seen;
}

bool Coverage::is_complete() const {
  return std::ranges::none_of(losses_of(*this),
                              [](Loss loss) { return loss.has_happened && loss.is_incomplete; });
}

bool Coverage::is_evidence() const {
  Coverage rest = *this;
  std::erase_if(rest.untraced, std::mem_fn(&UntracedProgram::is_small_helper));
  return rest.is_complete() && saw(Seen::most);
}

Accuracy Coverage::of_reads() const {
  return (saw(Seen::all) ? Accuracy::exact : Accuracy::lower) |
         (timeless_reads > 0 || has(abi::kGapAssumedResults) ? Accuracy::upper : Accuracy::exact);
}

uint64_t Coverage::material_unseen_bytes() const {
  const uint64_t unseen = unseen_bytes.value_or(0);
  return unseen >= 256 * units::kKiB && units::ratio(unseen, unseen + seen_bytes) >= 0.05 ? unseen : 0;
}

bool Coverage::has_untraced_program() const {
  return !std::ranges::all_of(untraced, &UntracedProgram::is_small_helper);
}

bool Coverage::has_asynchronous_reads() const {
  return has(abi::kGapIoUring | abi::kGapAio | abi::kGapPolledRing) || !idle_file.empty();
}

}  // namespace readshim
