#pragma once

#include <fcntl.h>

#include "analyzer/analysis/summary/summary.h"

namespace readshim {

// Gathers one file's calls and pages, from every process.
class FileTally {
 public:
  FileTally(const TracedFile& file, uint32_t index, SetBudget* budget);

  void add(const abi::Call& call, double ns_per_tick) {
    if (call.kind.bits() != run_.call.bits()) end_run(call.kind);
    ++run_.calls;
    note_access_mode(call);
    const double ns = static_cast<double>(call.duration) * ns_per_tick;
    if (!abi::is_read(call.kind.op)) return add_other_time(call.kind.op, ns);
    run_.bytes += call.bytes();
    run_.rewritten += call.rewritten;
    file_.read_ns += ns;
    file_.reader_bits |= uint64_t{1} << call.thread % 64;
    if (ns > kCachedReadNs + kCachedByteNs * static_cast<double>(call.bytes())) {
      file_.slow_read_ns += ns;
      file_.slow_read_bytes += call.bytes();
    }
    file_.latency_ns.add(static_cast<uint64_t>(ns));
    file_.request_bytes.add(call.length);
    if (call.result > 0) add_range(call);
  }
  void add(const abi::TallyFact& tally, double ns_per_tick);
  // A call from before the window. It is not counted, but how it opened or advised the file still holds.
  void add_earlier(const abi::Call& call);
  // A mapping's pages have no times, so some may have been touched outside the window.
  void cut_to_window();
  // The calls were timed from outside, with the cost of two stops in each.
  void forget_times();

  // `flags` are a MappingFact's. `sampled`: the launcher looked at least once.
  void add_mapping(abi::Extent extent, uint32_t flags, bool sampled);
  void add_cached(abi::Extent extent) { cached_again_.add(extent.begin, extent.end); }
  // Call these two in the order of an image's facts. `except` must be sorted and disjoint.
  void add_present(abi::Extent extent, const std::vector<abi::Extent>& except = {});
  void add_earlier_pages(abi::Extent extent);
  void add_prefaulted(abi::Extent extent, abi::Prefaulted how, std::optional<Window> time);
  // The launcher saw pages that were gone by the shim's count, so others may have come and gone unseen.
  void note_eviction() { has_lost_pages_ = true; }

  // A memory cap has pushed pages out, which may have been this file's. `were_timed`: so few came and went
  // unseen.
  void note_reclaim(bool were_timed);
  void note_munmap(double ns) { last_munmap_ns_ = std::max(last_munmap_ns_, ns); }
  // From this time on, other memory may lie where a mapping of the file was, and its faults pass for the
  // file's.
  void note_vacancy(double ns) { first_vacancy_ns_ = std::min(first_vacancy_ns_, ns); }
  // Call in order of time, after the pages. Where some were gone by the time of counting, the faults make up
  // for them.
  void add_fault(uint64_t offset, uint32_t thread, double ns);

  void add(const abi::CopyFact& copy, double ns_per_tick);
  void add(const abi::VouchedFact& vouched) { vouched_.push_back(vouched); }
  void add(const abi::AheadFact& ahead) {
    file_.read_ahead.add({ahead.bytes, ahead.started_bytes, ahead.most_in_flight});
  }

  // What was touched in mappings that were evicted to count them. Each such page took a major fault.
  uint64_t bytes_counted_by_eviction() const {
    return file_.evicted_to_count ? file_.mapping_touched.size() : 0;
  }
  void distrust_eviction() {
    file_.has_inexact_mapping = file_.has_inexact_mapping || file_.evicted_to_count;
  }
  // What the launcher saw of the file after a run that began at `start_realtime_ns`.
  void add_final_state(const FinalState& state, uint64_t start_realtime_ns);

  const FileSummary& file() const { return file_; }
  FileSummary finish();

 private:
  // The most that a read from the page cache is taken to cost: 10 us, and the copy at 2 GB a second.
  static constexpr double kCachedReadNs = 10'000;
  static constexpr double kCachedByteNs = 0.5;

  void add_other_time(abi::Op op, double ns) { (op >= abi::Op::mmap ? file_.hint_ns : file_.open_ns) += ns; }
  void note_access_mode(const abi::Call& call) {
    if (call.kind.op == abi::Op::open && (call.detail & O_ACCMODE) != O_RDONLY) {
      file_.opened_to_write = true;
      file_.opened_writable |= (call.detail & O_ACCMODE) == O_RDWR;
    }
    if (call.kind.op >= abi::Op::mmap && call.result == 0) add_prefetch(call);
    if (call.kind.op == abi::Op::mmap && call.result == 0) add_mmap(call);
    if (call.kind.op == abi::Op::madvise && call.result == 0) add_madvise(call);
  }
  void note_lasting_effects(abi::CallKind kind, uint64_t calls);
  [[gnu::always_inline]] void add_range(const abi::Call& call) {
    if (call.offset < 0 || file_.index == Trace::kNoFile) {
      file_.unplaced_bytes += call.bytes();
      return;
    }
    const auto offset = static_cast<uint64_t>(call.offset);
    runs_.add(offset, call.bytes());
    page_aligned_ += offset % 4096 == 0 ? 1 : 0;
    highest_read_ = std::max(highest_read_, offset + call.bytes());
    file_.touched.add(offset, offset + call.bytes());
  }
  void add_mmap(const abi::Call& call);
  void add_prefetch(const abi::Call& call);
  void add_madvise(const abi::Call& call);
  void end_run(abi::CallKind next);
  void count(const abi::TallyFact& calls);
  void settle_size();
  void settle_mappings(uint64_t size);
  void settle_touched();
  double unmapped_ns() const;

  FileSummary file_;
  abi::TallyFact run_{};  // the latest calls, all of one kind
  RunFinder runs_;
  uint64_t page_aligned_ = 0;
  uint64_t highest_read_ = 0;
  ByteSet unplaced_within_;
  ByteSet prefaulted_;
  ByteSet earlier_;
  ByteSet hidden_;                                   // the prefaulted pages whose use cannot be seen
  std::optional<std::vector<abi::Extent>> present_;  // so far; kept only from the first prefault on
  ByteSet uncounted_;                                // mapped, with no last count
  ByteSet faulted_;                                  // pages that surely took a fault
  ByteSet guessed_;       // those that may have, and what a scan must have mapped between its faults
  ByteSet cached_again_;  // in the page cache after it was evicted
  std::vector<abi::VouchedFact> vouched_;
  double last_munmap_ns_ = 0;
  double first_vacancy_ns_ = INFINITY;
  std::map<uint32_t, uint64_t> last_faults_;  // by thread
  uint64_t longest_present_ = 0;
  bool is_still_mapped_ = false;
  bool has_lost_pages_ = false;
  bool has_doubtful_faults_ = false;
  bool any_mapping_seen_ = false;
  bool any_mapping_unseen_ = false;
};

}  // namespace readshim
