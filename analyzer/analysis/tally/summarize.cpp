#include "analyzer/analysis/tally/summarize.h"

#include <algorithm>
#include <filesystem>
#include <future>
#include <span>
#include <utility>

#include "analyzer/analysis/tally/activity.h"
#include "analyzer/analysis/tally/cache_need.h"
#include "analyzer/analysis/tally/call_sites.h"
#include "analyzer/analysis/tally/file_ledger.h"
#include "analyzer/analysis/tally/groups.h"
#include "analyzer/analysis/tally/mapping_use.h"
#include "analyzer/analysis/tally/page_tally.h"
#include "analyzer/analysis/tally/process_tree.h"
#include "analyzer/analysis/tally/run_figures.h"
#include "analyzer/trace/calls.h"

namespace readshim {
namespace {

Summary start_summary(Trace trace, const Selection& selection) {
  Summary summary;
  summary.scope.filtered = !selection.filter.takes_all() && !selection.keeps_other_files;
  summary.scope.data = selection.filter;
  summary.coverage.problems = trace.problems;
  summary.scope.window = selection.window_in(trace);
  summary.scope.is_cut_by_hand = selection.is_cut_by_hand();
  for (const Image& image : trace.images) summary.coverage.gaps |= image.header.gaps;
  summary.run.is_by_ptrace = summary.coverage.has(abi::kByPtrace);
  for (const RunNotes& run : trace.runs) {
    if (!run.attachment) continue;
    summary.run.attachment = run.attachment;
    summary.coverage.lost_events += run.attachment->lost_events;
    summary.coverage.unnamed_reads += run.attachment->unnamed_reads;
    if (run.attachment->reads_by.empty()) summary.coverage.gaps |= abi::kGapReads;
  }
  summary.trace = std::make_shared<const Trace>(std::move(trace));
  return summary;
}

class Summarizer {
 public:
  Summarizer(Trace trace, const Selection& selection)
      : selection_(selection),
        summary_(start_summary(std::move(trace), selection)),
        trace_(*summary_.trace),
        ledger_(summary_, selection),
        progress_(trace_, "reading the trace") {}

  Summary run() {
    // The curve needs the calls in order of time, and all else is quicker with one process's at a time.
    auto curve = std::async(measure_reads, std::cref(trace_), summary_.scope);
    std::vector<ProcessSummary> processes;
    const PageTally pages(trace_);
    for (const Image& image : trace_.images) {
      processes.push_back(add_calls(image));
      if (overlaps_window(image))
        pages.add(image, [&](uint32_t id) { return tally(Trace::file_index(image, id)); });
    }
    check_evicted_counts();
    make_up_for_reclaim();
    finish_files();
    sites_.finish(summary_);
    const ProcessTree tree(trace_);
    summary_.processes = tree.arrange(std::move(processes));
    summary_.coverage.unseen_bytes = tree.unseen_bytes();
    summary_.coverage.untraced = tree.untraced_programs();
    summary_.coverage.unfinished_processes = tree.unfinished();
    summary_.coverage.killed_processes = tree.killed();
    if (trace_.runs.empty()) summary_.run.exit_status = tree.failed_status();
    add_run_figures(trace_, last_call_ns_, summary_);
    mark_small_helpers();
    if (summary_.scope.is_cut_by_hand) cut_by_hand(selection_, summary_);
    find_idle_file();
    if (summary_.coverage.has(abi::kGapReads)) {
      summary_.totals.touched_bytes = {};
      summary_.totals.most_touched_bytes.reset();
    } else if (!summary_.coverage.saw(Seen::all)) {
      summary_.totals.note_missed_reads();
    }
    find_phases();
    add_cache_curve(curve.get(), summary_);
    find_unmatched_globs();
    return std::move(summary_);
  }

 private:
  // A program that works through mappings reads little too. So one is a helper only beside real work.
  void mark_small_helpers() {
    constexpr uint64_t kLittle = 256 << 10, kRealWork = 4 * kLittle;
    uint64_t work = summary_.coverage.unseen_bytes.value_or(0);
    for (const FileSummary& file : summary_.files)
      work += file.is_system ? 0 : file.read_bytes + file.mapped_bytes;
    for (UntracedProgram& program : summary_.coverage.untraced)
      program.is_small_helper = program.most_read_bytes.value_or(kLittle) < kLittle && work >= kRealWork;
  }

  void find_idle_file() {
    if (!summary_.coverage.has(abi::kGapLiburingLoaded)) return;
    const auto idle = std::ranges::find_if(summary_.files, [](const FileSummary& file) {
      return !file.is_system && file.size_each() >= 64 * units::kKiB &&
             file.read_calls + file.mapped_bytes == 0;
    });
    if (idle != summary_.files.end()) summary_.coverage.idle_file = idle->path;
  }

  FileTally* tally(uint32_t index) { return ledger_.tally(index); }

  bool overlaps_window(const Image& image) const {
    const abi::Header& header = image.header;
    const std::optional<Window>& window = summary_.scope.window;
    return !window || (trace_.time_of(image, header.start.ticks) <= window->to_ns &&
                       (header.ending == abi::Ending::none ||
                        trace_.time_of(image, header.latest.ticks) >= window->from_ns));
  }

  // The window on the image's own clock, so that placing a call takes no arithmetic.
  std::pair<uint64_t, uint64_t> window_in_ticks(const Image& image) const {
    if (!summary_.scope.window) return {0, UINT64_MAX};
    const auto tick_at = [&](double ns) {
      const uint64_t start = image.header.start.ticks;
      return start + static_cast<uint64_t>(
                         std::clamp((ns - trace_.time_of(image, start)) / image.ns_per_tick(), 0.0, 1e18));
    };
    return {tick_at(summary_.scope.window->from_ns), tick_at(summary_.scope.window->to_ns)};
  }

  void note_unmapping(const Image& image, const abi::Call& call, uint32_t index) {
    FileTally* file = tally(index);
    if (file == nullptr) return;
    file->note_vacancy(trace_.time_of(image, call.start));
    if (call.kind.op == abi::Op::munmap && image.tallies.empty())
      file->note_munmap(trace_.time_of(image, call.start + call.duration));
  }

  ProcessSummary add_calls(const Image& image) {
    const abi::Header& header = image.header;
    ProcessSummary process{image.host, header.pid, header.parent_pid, 0, image.command, header.ending};
    const double ns_per_tick = image.ns_per_tick();
    uint64_t read_calls = 0;
    uint64_t read_bytes = 0;
    uint64_t read_ticks = 0;
    uint64_t last_tick = header.latest.ticks;
    const double start_ns = trace_.time_of(image, header.start.ticks);
    const auto count_reads = [&](bool is_taken, uint64_t calls, uint64_t bytes, uint64_t rewritten,
                                 uint64_t ticks) {
      summary_.coverage.seen_bytes += bytes;
      if (!is_taken) return;
      read_calls += calls;
      read_bytes += bytes;
      process.rewritten_bytes += rewritten;
      read_ticks += ticks;
    };
    sites_.start_image(image);
    const std::pair<uint64_t, uint64_t> window = window_in_ticks(image);
    const auto visit = [&](const abi::Call& call, uint32_t index) {
      if (call.kind.op == abi::Op::munmap || call.kind.op == abi::Op::mremap) [[unlikely]]
        note_unmapping(image, call, index);
      const bool is_read = abi::is_read(call.kind.op);
      last_tick = std::max(last_tick, call.start + call.duration);
      if (call.start < window.first || call.start > window.second) [[unlikely]] {
        if (call.start < window.first && !is_read) ledger_.add_earlier(index, call);
        if (is_read && summary_.scope.is_cut_by_hand) summary_.coverage.seen_bytes += call.bytes();
        return;
      }
      const bool is_taken = ledger_.add(index, call, ns_per_tick);
      if (is_read) count_reads(is_taken, 1, call.bytes(), call.rewritten, call.duration);
      if (is_read && is_taken) {
        activity_.add_read(
            start_ns +
                static_cast<double>(static_cast<int64_t>(call.start - header.start.ticks)) * ns_per_tick,
            static_cast<double>(static_cast<int64_t>(call.duration)) * ns_per_tick, call.bytes());
      }
      if (call.stack != 0 && is_taken) sites_.add(call, ns_per_tick);
    };
    if (!for_each_call(image, visit, std::ref(progress_)) && image.damage.empty()) {
      summary_.coverage.problems.push_back(printable(std::filesystem::path(image.path).filename().string()) +
                                           ": some calls are corrupt");
    }
    for (const abi::TallyFact& counted : image.tallies) {
      if (!overlaps_window(image)) break;
      if (summary_.scope.window && abi::is_read(counted.call.op))
        summary_.coverage.timeless_reads += counted.calls;
      const bool is_taken = ledger_.add(Trace::file_index(image, counted.file), counted, ns_per_tick);
      if (abi::is_read(counted.call.op))
        count_reads(is_taken, counted.calls, counted.bytes, counted.rewritten, counted.ticks);
      if (header.log == abi::LogMode::calls) summary_.coverage.dropped_calls += counted.calls;
    }
    for (const abi::VouchedFact& vouched : image.vouched) {
      if (FileTally* file = tally(Trace::file_index(image, vouched.file))) file->add(vouched);
    }
    for (const abi::CopyFact& copy : image.copies) {
      if (FileTally* file = tally(Trace::file_index(image, copy.file))) file->add(copy, ns_per_tick);
    }
    for (const abi::AheadFact& ahead : image.read_ahead) {
      if (FileTally* file = tally(Trace::file_index(image, ahead.file))) file->add(ahead);
    }
    summary_.coverage.dropped_calls += header.lost_calls;
    summary_.coverage.lost_calls += header.lost_calls;
    summary_.coverage.seen_bytes += header.lost_read_bytes;
    const bool saw_reads = !summary_.coverage.has(abi::kGapReads);
    if ((header.gaps & abi::kGapHidden) == 0 && saw_reads) {
      process.read_calls = read_calls;
      process.read_bytes = read_bytes;
    }
    if (!summary_.run.is_by_ptrace && saw_reads)
      process.read_seconds = static_cast<double>(read_ticks) * ns_per_tick / 1e9;
    last_call_ns_ = std::max(last_call_ns_, trace_.time_of(image, last_tick));
    return process;
  }

  // With fewer major faults than pages, some pages were cached by someone else and mapped by fault-around.
  void check_evicted_counts() {
    uint64_t counted = 0;
    ledger_.for_each_tally([&](const FileTally& file) { counted += file.bytes_counted_by_eviction(); });
    uint64_t fetched = 0;
    for (const Image& image : trace_.images) {
      const abi::Header& header = image.header;
      if (header.ending == abi::Ending::none) continue;
      fetched += (header.end_usage.major_faults - header.start_usage.major_faults) * header.page_size;
    }
    if (fetched < counted) ledger_.for_each_tally(&FileTally::distrust_eviction);
  }

  void make_up_for_reclaim() {
    for (const RunNotes& run : trace_.runs) {
      if (!run.usage.cap || run.usage.cap->reclaimed_bytes == 0) continue;
      summary_.used.was_reclaimed = true;
      ledger_.for_each_tally([&](FileTally& file) { file.note_reclaim(!run.touches.source.empty()); });
    }
    for_each_record(trace_, [&](const RunNotes&, const FirstTouch& record, uint32_t file, double ns) {
      if (!is_in_window(summary_, ns)) return;
      FileTally* faulted = record.length == 0 && file != Trace::kNoFile ? tally(file) : nullptr;
      if (faulted != nullptr) faulted->add_fault(record.offset, record.thread, ns);
    });
  }

  void finish_files() {
    const Figures not_files = ledger_.finish();
    add_mapping_use(trace_, sites_, summary_);
    summary_.totals = add_up(map_to(summary_.files, [](const FileSummary& file) { return &file; }));
    summary_.totals.add(not_files);
    summary_.totals.is_timed = !summary_.run.is_by_ptrace;
    add_up_groups(summary_);
    constexpr size_t kProbed = 8;
    for (FileSummary& file : std::span(summary_.files).first(std::min(kProbed, summary_.files.size()))) {
      if (!file.is_system && file.host == host_name()) file.storage = storage_of(file.path_here());
    }
  }

  void find_phases() {
    const bool has_all_times = summary_.totals.request_bytes.count() == summary_.totals.read_calls &&
                               (!summary_.uses_mappings() || summary_.totals.timed_bytes > 0);
    if (summary_.totals.has_all_latencies()) summary_.reading_seconds = activity_.reading_seconds();
    if (!summary_.is_timed() || !has_all_times) return;
    for_each_touch(trace_, summary_,
                   [&](const TimedTouch& touch) { activity_.add_touch(touch.time_ns, touch.bytes()); });
    for_each_prefault(summary_, [&](const FileSummary&, const Prefault& prefault) {
      activity_.add_touch(prefault.from_ns, prefault.bytes(), prefault.to_ns - prefault.from_ns);
    });
    summary_.phases =
        activity_.phases(summary_.scope.window.value_or(Window{0, summary_.wall_seconds * 1e9}));
  }

  void find_unmatched_globs() {
    const FileFilter filter = summary_.scope.filtered ? selection_.filter : FileFilter();
    std::vector<std::string> globs = filter.include;
    append(globs, filter.exclude);
    for (const auto& [name, glob] : selection_.groups.named_globs) globs.push_back(glob);
    for (const abi::Rule& rule : summary_.run.policy.rules()) globs.emplace_back(rule.glob);
    for (const std::string& glob : globs) {
      const bool matched = glob.empty() || !summary_.coverage.traced ||
                           std::ranges::any_of(trace_.files, [&](const TracedFile& file) {
                             return file.kind <= abi::FileKind::block_device && file.match(glob);
                           });
      if (!matched) summary_.scope.unmatched_globs.push_back(glob);
    }
  }

  const Selection& selection_;
  Summary summary_;
  const Trace& trace_;
  FileLedger ledger_;
  Activity activity_;
  CallSites sites_;
  CallProgress progress_;
  double last_call_ns_ = 0;
};

}  // namespace

Summary summarize(Trace trace, const Selection& selection) {
  return Summarizer(std::move(trace), selection).run();
}

}  // namespace readshim
