#include "analyzer/replay/survey.h"

#include <algorithm>

#include "analyzer/base/error.h"
#include "analyzer/base/machine.h"
#include "analyzer/base/text.h"
#include "analyzer/base/units.h"
#include "analyzer/replay/script.h"
#include "analyzer/trace/inspector.h"

namespace readshim {
namespace {

using units::ratio;

// Linux AIO makes a buffered read before io_submit returns, however many are submitted.
bool is_queued(const abi::Call& call) {
  return call.kind.op == abi::Op::uring_read ||
         (call.kind.op == abi::Op::aio_read && call.kind.argument != 0);
}

struct FileReads {
  uint64_t calls = 0;
  uint64_t bytes = 0;
  uint64_t end = 0;

  void add(uint64_t more_bytes, uint64_t needed_size) {
    ++calls;
    bytes += more_bytes;
    end = std::max(end, needed_size);
  }
};

// Of one file's read calls.
struct Queueing {
  uint64_t depth = 0;
  uint64_t queued_calls = 0;
  uint64_t calls_without_depth = 0;

  void add(const abi::Call& call) {
    depth = std::max<uint64_t>(depth, depth_of(call));
    queued_calls += depth_of(call) > 1 ? 1 : 0;
    calls_without_depth += is_queued(call) && call.detail == 0 ? 1 : 0;
  }
};

// Small reads can be most of the time although they are few of the bytes, so their number counts too.
bool is_material(uint64_t calls, uint64_t bytes, uint64_t other_calls, uint64_t other_bytes) {
  return calls > 0 && (calls >= other_calls / 10 || bytes >= other_bytes / 10);
}

void add_touch(const Touch& touch, Survey& survey) {
  ++survey.reads_by_thread[{touch.image, touch.thread}];
  ++survey.touches;
  survey.touch_reads += touch.read_length > 0 ? 1 : 0;
  survey.touched_bytes += touch.length;
  survey.assumed_bytes += touch.assumed_bytes;
  survey.present_bytes += touch.present_bytes;
}

[[noreturn]] void fail_for_no_reads(const Summary& summary) {
  if (summary.coverage.has(abi::kGapReads))
    fail("the trace did not see the process's reads; attach to it again as root");
  if (!summary.coverage.saw(Seen::most) && !summary.run.needs_replay())
    fail("the trace did not see the program's reads; trace it again with `readshim run --via ptrace`");
  if (summary.totals.request_bytes.count() < summary.totals.read_calls)
    fail(
        "the trace has totals, but no record of the reads; trace again with --log calls and a larger "
        "--max-trace");
  if (summary.coverage.has(abi::kGapPolledRing))
    fail(
        "the program reads through a polled io_uring, which no trace can see; turn its SQPOLL off, and trace "
        "it again");
  if (summary.coverage.has(abi::kGapHidden))
    fail("the tracer was not allowed to look into the program; trace it again as root, with CAP_SYS_PTRACE");
  if (summary.totals.fallbacks.contains(abi::Reason::kernel_copy))
    fail(
        "the program has the kernel copy its files, as sendfile does, and only reads into memory can be "
        "replayed");
  if (const FileSet mapped(summary, [](const FileSummary& file) { return file.mapped_bytes > 0; });
      !mapped.files.empty()) {
    if (summary.touch_timing.source == TouchTiming::Source::none)
      fail(
          "the program works through mappings, and the trace has no first touches; trace it again with "
          "`readshim run`, and neither --touch off nor --touch-times off");
    if (std::ranges::any_of(mapped.files, &FileSummary::prefault_hides_use))
      fail("the program prefaults its mappings, which hides the pages that it uses{}",
           summary.run.is_by_ptrace || summary.run.touch == abi::TouchMode::exact
               ? "; turn that off in the program, and trace it again"
               : "; trace it again with `readshim run --touch exact`");
    if (summary.scope.window)
      fail(
          "the program works through mappings, and touched no page for the first time in that part of the "
          "run; give --from 0s to replay it from its start");
  }
  fail("there is no read of a file to replay; check --path, --from and --to against `readshim report`");
}

}  // namespace

bool can_be_repeated(const abi::Call& call) {
  using enum abi::Op;
  const abi::Op op = call.kind.op;
  return abi::is_read(op) && op != sendfile && op != splice && op != copy_file_range && call.result >= 0 &&
         call.offset >= 0;
}

uint32_t depth_of(const abi::Call& call) {
  return is_queued(call) ? static_cast<uint32_t>(std::min<uint64_t>(call.detail, kMostDepth)) : 0;
}

bool Survey::has_reads() const { return is_material(read_calls, read_bytes, touch_reads, present_bytes); }

bool Survey::has_touches() const { return is_material(touch_reads, present_bytes, read_calls, read_bytes); }

std::string Survey::left_out_in_words() const {
  constexpr size_t kMostNamed = 5;
  uint64_t all_bytes = read_bytes + touched_bytes;
  uint64_t all_calls = read_calls + touch_reads;
  for (const LeftOut& one : left_out) {
    all_bytes += one.read_bytes;
    all_calls += one.read_calls;
  }
  std::vector<std::string> parts;
  for (const LeftOut& one : std::span(left_out).first(std::min(kMostNamed, left_out.size()))) {
    const std::string share =
        units::percent(std::max(ratio(one.read_bytes, all_bytes), ratio(one.read_calls, all_calls)));
    parts.push_back(one.path.empty()
                        ? fmt::format("reads {} ({})", one.reason, share)
                        : fmt::format("'{}' ({}, {})", excerpt(one.path, 300), one.reason, share));
  }
  if (left_out.size() > parts.size())
    parts.push_back(fmt::format("and {} more", units::count(left_out.size() - parts.size())));
  return join(parts, ", ");
}

Survey survey_trace(const Summary& summary, const FileFilter& filter, std::span<const Touch> touches,
                    bool takes_changed_files) {
  const Trace& trace = *summary.trace;
  Survey survey;
  std::vector<FileReads> reads(trace.files.size());
  std::map<uint32_t, Queueing> queueing;
  Survey::LeftOut others{"", "that have no record or offset, or were copied in the kernel",
                         summary.totals.read_calls, summary.totals.read_bytes};
  for_each_selected_call(
      trace, filter, summary.scope.window, "checking the files", [&](const TimedCall& timed) {
        const abi::Call& call = timed.call;
        const bool is_data =
            timed.file != Trace::kNoFile && trace.files[timed.file].kind != abi::FileKind::pseudo;
        const bool is_no_loss = (timed.file != Trace::kNoFile && !is_data) || call.result < 0;
        if (!abi::is_read(call.kind.op) || !(is_no_loss || (is_data && can_be_repeated(call)))) return;
        others.read_calls -= std::min<uint64_t>(others.read_calls, 1);
        others.read_bytes -= std::min(others.read_bytes, call.bytes());
        if (can_be_repeated(call)) ++survey.reads_by_thread[{&timed.image, call.thread}];
        if (is_no_loss) return;
        reads[timed.file].add(call.bytes(),
                              call.result > 0 ? static_cast<uint64_t>(call.offset) + call.bytes() : 0);
        if (is_queued(call)) queueing[timed.file].add(call);
      });
  std::map<uint32_t, FileReads> touched;
  for (const Touch& touch : touches) {
    // The last page of a file need not be whole.
    if (touch.read_length > 0)
      touched[touch.file].add(touch.read_length,
                              excess(touch.read_offset + touch.read_length + 1, page_size()));
  }
  const Inspector inspector(trace, takes_changed_files);
  survey.is_replayed.resize(reads.size());
  if (others.read_bytes > 0) survey.left_out.push_back(others);
  uint64_t own_bytes = 0;
  for (size_t i = 0; i < reads.size(); ++i) {
    FileReads all = reads[i];
    if (const auto found = touched.find(i); found != touched.end())
      all = {all.calls + found->second.calls, all.bytes + found->second.bytes,
             std::max(all.end, found->second.end)};
    if (all.calls == 0) continue;
    if (!summary.scope.is_system(trace.files[i])) own_bytes += all.bytes;
    if (const std::string_view fault = inspector.fault_of(trace.files[i], all.end); !fault.empty()) {
      survey.left_out.push_back(
          {trace.files[i].path, std::string(fault), all.calls, all.bytes, fault == Inspector::kChanged});
      continue;
    }
    survey.is_replayed[i] = true;
    ++survey.files;
    survey.read_calls += reads[i].calls;
    survey.read_bytes += reads[i].bytes;
  }
  for (const auto& [file, own] : queueing) {
    if (!survey.is_replayed[file]) continue;
    survey.depth = std::max(survey.depth, own.depth);
    survey.queued_calls += own.queued_calls;
    survey.calls_without_depth += own.calls_without_depth;
  }
  for (const Touch& touch : touches) {
    if (!touch.is_earlier && survey.is_replayed[touch.file]) add_touch(touch, survey);
  }
  if (own_bytes == 0 && survey.read_bytes < units::kMiB) fail_for_no_reads(summary);
  std::ranges::stable_sort(survey.left_out, std::greater(), &Survey::LeftOut::read_bytes);
  FileReads lost;
  for (const Survey::LeftOut& one : survey.left_out)
    lost = {lost.calls + one.read_calls, lost.bytes + one.read_bytes};
  survey.left_out_share = std::max(ratio(lost.bytes, lost.bytes + survey.read_bytes + survey.touched_bytes),
                                   ratio(lost.calls, lost.calls + survey.read_calls + survey.touch_reads));
  constexpr double kMostLeftOut = 0.35;
  if (survey.left_out_share > kMostLeftOut) {
    fail("{} of the reads cannot be replayed, which is too much: {}; {}",
         units::percent(survey.left_out_share), survey.left_out_in_words(),
         survey.left_out[0].has_changed ? "trace again, or add --changed-files to read them as they are now"
         : survey.left_out[0].reason == Inspector::kOutOfReach
             ? "replay while the process still runs, as root or as its user; or choose the others with --path"
         : summary.run.hosts != std::vector{host_name()}
             ? "replay where the trace was made, or in a container with the same mounts; or choose the "
               "others with --path"
             : "restore them, trace again, or choose the others with --path");
  }
  return survey;
}

}  // namespace readshim
