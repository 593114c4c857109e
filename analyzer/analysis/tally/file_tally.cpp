#include "analyzer/analysis/tally/file_tally.h"

#include <sys/mman.h>

#include <algorithm>

#include "analyzer/base/machine.h"
#include "analyzer/trace/names.h"
#include "shim/abi/mapped_pages.h"

namespace readshim {

using abi::Op;
using abi::Reason;

static_assert(POSIX_FADV_RANDOM == static_cast<int>(abi::Advice::random) &&
              POSIX_FADV_SEQUENTIAL == static_cast<int>(abi::Advice::sequential));

namespace {

// Whether `no-prefetch` drops such a call. Its `detail` is needed only for mmap.
bool is_prefetch(abi::CallKind kind, uint64_t detail = 0) {
  const auto flags = static_cast<int>(detail >> 8);
  if (kind.reason == Reason::dropped || kind.op == Op::readahead) return true;
  if (kind.op == Op::mmap) return abi::only_prefetches(flags, static_cast<int>(detail & 0xff));
  if (kind.op == Op::fadvise) return kind.argument == POSIX_FADV_WILLNEED;
  return kind.op == Op::madvise && abi::is_prefetch_hint(kind.argument);
}

}  // namespace

FileTally::FileTally(const TracedFile& file, uint32_t index, SetBudget* budget) : runs_(file.size) {
  static_cast<TracedFile&>(file_) = file;
  file_.index = index;
  file_.touched = file_.mapping_touched = faulted_ = guessed_ = ByteSet(budget);
}

void FileTally::end_run(abi::CallKind next) {
  count(run_);
  run_ = {};
  run_.call = next;
}

void FileTally::count(const abi::TallyFact& calls) {
  if (calls.calls == 0) return;
  const abi::CallKind kind = calls.call;
  file_.calls[kind.op] += calls.calls;
  if (abi::rewrites(kind.strategy)) file_.strategy = kind.strategy;
  if (abi::is_read(kind.op)) {
    const bool own_direct = kind.argument != 0;
    file_.read_calls += calls.calls;
    file_.read_bytes += calls.bytes;
    file_.rewritten_bytes += calls.rewritten;
    if (kind.reason != Reason::same_call && calls.rewritten > 0) {
      file_.changed_bytes += calls.rewritten;
      file_.changed_calls += calls.calls;
    }
    if (abi::reads_from(kind.strategy, abi::Source::device)) file_.direct_bytes += calls.rewritten;
    if (own_direct) file_.direct_bytes += excess(calls.bytes, calls.rewritten);
    if (own_direct) file_.own_direct_calls += calls.calls;
    if (is_fallback(kind.reason) && !abi::replaces_mappings(kind.strategy)) {
      file_.fallbacks[kind.reason] += calls.calls;
      file_.fallback_bytes[kind.reason] += calls.bytes;
    }
  }
  if (kind.op == Op::mmap && kind.reason == Reason::failed && file_.index != Trace::kNoFile)
    file_.failed_mmaps += calls.calls;
  if ((kind.op == Op::fadvise && kind.argument == POSIX_FADV_DONTNEED) ||
      (kind.op == Op::madvise && kind.argument == MADV_PAGEOUT))
    file_.eviction_hints += calls.calls;
  note_lasting_effects(kind, calls.calls);
}

void FileTally::note_lasting_effects(abi::CallKind kind, uint64_t calls) {
  if ((abi::is_read(kind.op) || kind.op == Op::open) && kind.argument != 0) file_.opened_direct = true;
  if (kind.op == Op::advise || kind.reason == Reason::overridden) file_.advice_applied += calls;
  if (kind.reason == Reason::dropped) file_.dropped_prefetch_calls += calls;
  if (kind.op == Op::advise && kind.argument < file_.policy_advice.size())
    file_.policy_advice.set(kind.argument);
  if (kind.op == Op::madvise && (kind.argument == MADV_RANDOM || kind.argument == MADV_SEQUENTIAL))
    file_.has_order_hint = true;
  if (kind.op == Op::fadvise && kind.argument <= POSIX_FADV_SEQUENTIAL && kind.reason == Reason::none) {
    file_.descriptor_hint = static_cast<abi::Advice>(kind.argument);
    file_.has_order_hint |= kind.argument != POSIX_FADV_NORMAL;
  }
  if (const std::string hint = hint_name(kind); !hint.empty()) {
    file_.hints[hint].calls += calls;
    if (kind.reason == Reason::overridden) file_.hints[hint].overridden += calls;
    if (kind.reason == Reason::dropped) file_.hints[hint].dropped += calls;
  }
}

void FileTally::add_earlier(const abi::Call& call) {
  const uint64_t prefetched = file_.prefetched_bytes;
  note_access_mode(call);
  file_.prefetched_bytes = prefetched;
  note_lasting_effects(call.kind, 1);
}

void FileTally::cut_to_window() { file_.is_cut_to_window = true; }

void FileTally::forget_times() {
  file_.is_timed = false;
  file_.read_ns = file_.slow_read_ns = file_.hint_ns = file_.open_ns = 0;
  file_.longest_read_ns = 0;
  file_.latency_ns = {};
}

void FileTally::add(const abi::TallyFact& tally, double ns_per_tick) {
  count(tally);
  if (tally.call.op == Op::munmap || tally.call.op == Op::mremap) note_vacancy(0);  // at an unknown time
  if (!abi::is_read(tally.call.op)) {
    add_other_time(tally.call.op, static_cast<double>(tally.ticks) * ns_per_tick);
    // A tally has no ranges, so it stands for the whole file.
    if (tally.call.reason != Reason::failed) add_prefetch({.kind = tally.call});
    return;
  }
  file_.read_ns += static_cast<double>(tally.ticks) * ns_per_tick;
  const double longest = std::min(static_cast<double>(tally.longest_ticks) * ns_per_tick, 1e18);
  file_.longest_read_ns = std::max(file_.longest_read_ns, static_cast<uint64_t>(longest));
  file_.unplaced_bytes += tally.bytes;
  if (file_.index == Trace::kNoFile) return;  // the offsets are in any number of files
  unplaced_within_.add(std::min(tally.lowest_offset, kMaxOffset), std::min(tally.highest_end, kMaxOffset));
  if (tally.highest_end < kMaxOffset) highest_read_ = std::max(highest_read_, tally.highest_end);
}

void FileTally::add(const abi::CopyFact& copy, double ns_per_tick) {
  file_.strategy = abi::StrategyId::preread;
  if (copy.outcome == abi::CopyOutcome::buffered || copy.outcome == abi::CopyOutcome::direct) {
    ++file_.copies;
    file_.loaded_bytes += copy.bytes;
    if (copy.outcome == abi::CopyOutcome::direct) file_.loaded_direct_bytes += copy.bytes;
    file_.copy_ns += static_cast<double>(copy.ticks) * ns_per_tick;
    return;
  }
  if (copy.outcome == abi::CopyOutcome::reused) {
    file_.reused_bytes += copy.bytes;
    return;
  }
  (copy.outcome == abi::CopyOutcome::restored ? file_.restored_bytes : file_.declined_bytes) += copy.bytes;
  ++file_.fallbacks[copy.reason];
  file_.fallback_bytes[copy.reason] += copy.bytes;
}

void FileTally::add_mmap(const abi::Call& call) {
  const uint64_t protection = call.detail & 0xff;
  const bool is_private = (call.detail >> 8 & MAP_TYPE) == MAP_PRIVATE;
  if (protection == (PROT_READ | PROT_WRITE) && is_private && !file_.opened_writable &&
      abi::ends_with_file(static_cast<uint64_t>(call.offset), call.length, file_.size, page_size())) {
    file_.mapped_private_writable = true;
  } else {
    (protection == PROT_READ ? file_.mapped_read_only : file_.mapped_otherwise) = true;
  }
}

// To posix_fadvise and readahead, a length of 0 means the rest of the file.
void FileTally::add_prefetch(const abi::Call& call) {
  if (!is_prefetch(call.kind, call.detail) || call.offset < 0) return;
  const uint64_t rest = excess(file_.size, static_cast<uint64_t>(call.offset));
  const uint64_t bytes = call.length == 0 ? rest : std::min(call.length, rest);
  file_.prefetch_bytes += bytes;
  // A prefault takes its whole range. The kernel cuts a mere hint down to about one request.
  constexpr uint64_t kLargestRequest = 4 * units::kMiB;
  const bool is_prefault =
      call.kind.op == Op::mmap || (call.kind.op == Op::madvise && abi::is_prefault_hint(call.kind.argument));
  if (call.kind.reason == Reason::dropped) {
    file_.dropped_prefetch_bytes += bytes;
  } else {
    file_.prefetched_bytes += is_prefault ? bytes : std::min(bytes, kLargestRequest);
  }
}

void FileTally::add_madvise(const abi::Call& call) {
  const int hint = call.kind.argument;
  if (call.kind.reason == Reason::overridden || hint > MADV_SEQUENTIAL) return;
  for (const auto& [bytes, own] : {std::pair{&file_.advised_random_bytes, MADV_RANDOM},
                                   {&file_.advised_sequential_bytes, MADV_SEQUENTIAL}})
    *bytes = hint == own ? *bytes + call.length : excess(*bytes, call.length);
}

void FileTally::note_reclaim(bool were_timed) {
  file_.was_capped = true;
  if (file_.mapped.empty()) return;
  note_eviction();
  if (were_timed) return;
  any_mapping_seen_ = false;
  any_mapping_unseen_ = true;
}

// Other memory may take a mapping's place with no event. The margin is for the two clocks.
double FileTally::unmapped_ns() const {
  return is_still_mapped_ || last_munmap_ns_ == 0 ? INFINITY : last_munmap_ns_ * 1.001 + 50'000;
}

void FileTally::add_fault(uint64_t offset, uint32_t thread, double ns) {
  if (offset >= file_.size || ns > unmapped_ns()) return;
  constexpr uint64_t kFaultAround = 64 << 10;
  constexpr uint64_t kLargestFolio = 2 << 20;
  const bool is_sure = ns < first_vacancy_ns_ * 0.999 - 50'000;  // the margin is for the two clocks
  if (is_sure) faulted_.add(offset, offset + page_size());
  has_doubtful_faults_ = has_doubtful_faults_ || !is_sure;
  // The last fault mapped all up to this one, if the pages that are left show that a fault maps so much.
  const uint64_t reach = file_.has_inexact_mapping && !file_.evicted_to_count && longest_present_ > 0
                             ? std::clamp(longest_present_, kFaultAround, kLargestFolio)
                             : 0;
  uint64_t& last = last_faults_.try_emplace(thread, offset).first->second;
  guessed_.add(offset - last <= reach ? last : offset, offset + page_size());
  last = offset;
  file_.reader_bits |= uint64_t{1} << thread % 64;
  any_mapping_seen_ = true;
}

void FileTally::add_mapping(abi::Extent extent, uint32_t flags, bool sampled) {
  const bool counted = (flags & abi::MappingFact::kCounted) != 0;
  const bool evicted = (flags & abi::MappingFact::kEvicted) != 0;
  const bool exact = (flags & abi::MappingFact::kExact) != 0 || (evicted && counted);
  file_.evicted_to_count = file_.evicted_to_count || evicted;
  file_.mapped.add(extent.begin, extent.end);
  is_still_mapped_ = is_still_mapped_ || (flags & abi::MappingFact::kLive) != 0;
  (counted || sampled ? any_mapping_seen_ : any_mapping_unseen_) = true;
  if (!counted) uncounted_.add(extent.begin, extent.end);
  if (!exact && (counted || sampled)) file_.has_inexact_mapping = true;
}

void FileTally::add_present(abi::Extent extent, const std::vector<abi::Extent>& except) {
  any_mapping_seen_ = true;
  longest_present_ = std::max(longest_present_, extent.end - extent.begin);
  file_.mapping_touched.add_except(extent, except);
  if (present_ && except.empty()) insert_extent(*present_, extent);
}

void FileTally::add_earlier_pages(abi::Extent extent) {
  add_present(extent);
  earlier_.add(extent.begin, extent.end);
}

void FileTally::add_prefaulted(abi::Extent extent, abi::Prefaulted how, std::optional<Window> time) {
  if (!present_) present_ = file_.mapping_touched.extents();
  ByteSet added;
  added.add_except(extent, *present_);
  prefaulted_.add(added);
  if (how == abi::Prefaulted::undone) return;
  hidden_.add(added);
  insert_extent(*present_, extent);
  if (time)
    added.for_each([&](uint64_t begin, uint64_t end) { file_.prefaults.push_back({*time, {begin, end}}); });
}

void FileTally::add_final_state(const FinalState& state, uint64_t start_realtime_ns) {
  file_.resident_at_end = state.resident_bytes;
  file_.counts_fetches = state.counts_fetches;
  if (state.allocated_bytes) file_.hole_bytes = excess(state.size, *state.allocated_bytes);
  if (!state.modified_ns) return;
  file_.modified_in_run = *state.modified_ns >= start_realtime_ns;
  for (abi::VouchedFact& vouched : vouched_) {
    if (vouched.unchecked > 0 && (vouched.size != state.size || vouched.modified_ns != state.modified_ns))
      vouched.changed = 1;
  }
}

// A page that is present lies within the file, so one past the known size shows that the file grew.
void FileTally::settle_size() {
  constexpr uint64_t kLargestPage = 64 << 10;
  uint64_t last_present = 0;
  file_.mapping_touched.for_each([&](uint64_t, uint64_t end) { last_present = end; });
  file_.size = std::max(file_.size, highest_read_);
  if (last_present >= file_.size + std::min(page_size(), kLargestPage)) file_.size = last_present;
}

// Completes the counted pages, and leaves in uncounted_ all that may have been touched through mappings.
void FileTally::settle_mappings(uint64_t size) {
  ByteSet& touched = file_.mapping_touched;
  const auto grows_by = [&](const ByteSet& more) {
    const uint64_t before = touched.size(size);
    touched.add(more);
    return touched.size(size) > before;
  };
  const bool has_counted_pages = !touched.empty();
  touched.add(hidden_);
  file_.prefault_hides_use = hidden_.size(size) > 0;
  // A page that took a fault and is in no count was taken away unseen, as by reclaim. The faults make up for
  // all such pages only if each page took one, and none of them is in doubt.
  if (grows_by(faulted_) && (file_.has_inexact_mapping || has_doubtful_faults_)) has_lost_pages_ = true;
  file_.lacks_last_count = !uncounted_.empty();
  const bool may_lack_pages = has_lost_pages_ || file_.lacks_last_count;
  const bool has_guesses = may_lack_pages && grows_by(guessed_);
  // If a page that was not touched came back into the cache, then a fault may have mapped others like it.
  if (!cached_again_.empty()) {
    cached_again_.add(touched);
    if (cached_again_.size() > touched.size()) distrust_eviction();
  }
  if (file_.prefault_hides_use || has_guesses || (file_.is_cut_to_window && !touched.empty()) ||
      (file_.has_inexact_mapping && (has_counted_pages || !may_lack_pages)))
    file_.doubt_touched(Accuracy::upper);
  if (has_lost_pages_) uncounted_.add(file_.mapped);
  uncounted_.add(touched);
  if (uncounted_.size(size) > touched.size(size)) file_.doubt_touched(Accuracy::lower);
  for (Prefault& prefault : file_.prefaults)
    prefault.extent = {std::min(prefault.extent.begin, size), std::min(prefault.extent.end, size)};
}

void FileTally::settle_touched() {
  settle_size();
  const uint64_t size =
      file_.kind == abi::FileKind::block_device && file_.size == 0 ? UINT64_MAX : file_.size;
  settle_mappings(size);

  const uint64_t distinct_read = file_.touched.size();
  file_.reread_bytes = file_.read_bytes - std::min(distinct_read, file_.read_bytes);
  if (file_.unplaced_bytes > 0 || file_.touched.is_rounded()) file_.reread_bytes.reset();
  file_.mapped_bytes = file_.mapped.size(size);
  file_.prefaulted_bytes = prefaulted_.size(size);
  file_.present_before = earlier_.extents();
  file_.present_before_bytes = earlier_.size(size);
  const auto with_reads = [&](ByteSet& pages) {
    if (pages.empty()) return distinct_read;
    pages.add(file_.touched);
    return pages.size(size);
  };
  const uint64_t surely = with_reads(faulted_);
  const bool is_sure = !faulted_.is_rounded() && !file_.touched.is_rounded();
  const uint64_t most_placed = with_reads(uncounted_);
  const uint64_t through_mappings = file_.mapping_touched.size(size);
  file_.mapping_touched_bytes.value = through_mappings;
  file_.touched.add(file_.mapping_touched);
  const uint64_t placed = file_.mapping_touched.empty() ? distinct_read : file_.touched.size(size);
  uint64_t touched = std::min(placed, file_.read_bytes + through_mappings);
  if (file_.unplaced_bytes > 0) {
    if (unplaced_within_.empty()) unplaced_within_.add(0, kMaxOffset);
    file_.touched.add(unplaced_within_);
    touched = std::min(placed + file_.unplaced_bytes, file_.touched.size(size > 0 ? size : UINT64_MAX));
  }
  if (file_.unplaced_bytes > 0 || file_.touched.is_rounded()) file_.doubt_touched(Accuracy::upper);

  Amount& figure = file_.touched_bytes;
  figure.value = touched;
  file_.least_touched_bytes = !figure.may_be_high() ? touched : is_sure ? surely : 0;
  file_.most_touched_bytes =
      figure.may_be_low() ? std::min(most_placed + file_.unplaced_bytes, std::max(size, touched)) : touched;
  if (any_mapping_unseen_ && !any_mapping_seen_ && figure.may_be_low()) {
    file_.mapping_touched_bytes.value.reset();
    if (file_.read_bytes == 0) figure.value.reset();
  }
}

FileSummary FileTally::finish() {
  end_run({});
  file_.longest_read_ns = std::max(file_.longest_read_ns, file_.latency_ns.largest());
  settle_touched();
  file_.unmapped_ns = unmapped_ns();
  file_.changed_while_stable =
      std::ranges::any_of(vouched_, [](auto& vouched) { return vouched.changed != 0; });
  // A few reads of a header say nothing of how a mapped file is used.
  if (file_.read_bytes >= file_.mapping_work() / 10 || file_.read_calls >= 1000) {
    file_.pattern = runs_.finish();
    file_.pattern.page_aligned = page_aligned_;
  }
  return std::move(file_);
}

}  // namespace readshim
