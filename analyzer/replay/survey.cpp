#include "analyzer/replay/survey.h"

#include <algorithm>

#include "analyzer/analysis/tally/file_tally.h"
#include "analyzer/base/error.h"
#include "analyzer/base/text.h"
#include "analyzer/base/units.h"
#include "analyzer/trace/inspector.h"

namespace readshim {
namespace {

using units::ratio;

struct FileReads {
  uint64_t calls = 0;
  uint64_t bytes = 0;
  uint64_t end = 0;
};

[[noreturn]] void fail_for_no_reads(const Summary& summary) {
  if (!summary.coverage.saw(Seen::most) && !summary.run.is_by_ptrace)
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
  if (summary.totals.mapped_bytes > 0)
    fail("the program works through mappings, and only read calls can be replayed{}",
         summary.run.is_by_ptrace ? "" : "; use `readshim tune`");
  fail("there is no read of a file to replay; check --path, --from and --to against `readshim report`");
}

}  // namespace

bool can_be_repeated(const abi::Call& call) {
  using enum abi::Op;
  const abi::Op op = call.kind.op;
  return abi::is_read(op) && op != sendfile && op != splice && op != copy_file_range && call.result >= 0 &&
         call.offset >= 0;
}

std::string Survey::left_out_in_words() const {
  constexpr size_t kMostNamed = 5;
  uint64_t all_bytes = read_bytes;
  uint64_t all_calls = read_calls;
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

Survey survey_trace(const Summary& summary, const FileFilter& filter, bool takes_changed_files) {
  const Trace& trace = *summary.trace;
  Survey survey;
  std::vector<FileReads> reads(trace.files.size());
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
        FileReads& own = reads[timed.file];
        own = {own.calls + 1, own.bytes + call.bytes(),
               std::max(own.end, call.result > 0 ? static_cast<uint64_t>(call.offset) + call.bytes() : 0)};
        if (call.kind.op == abi::Op::aio_read || call.kind.op == abi::Op::uring_read) ++survey.queued_calls;
      });
  const Inspector inspector(trace, takes_changed_files);
  survey.is_replayed.resize(reads.size());
  if (others.read_bytes > 0) survey.left_out.push_back(others);
  uint64_t own_bytes = 0;
  for (size_t i = 0; i < reads.size(); ++i) {
    if (reads[i].calls == 0) continue;
    if (!is_system_file(trace.files[i]) || summary.scope.filtered) own_bytes += reads[i].bytes;
    if (const std::string_view fault = inspector.fault_of(trace.files[i], reads[i].end); !fault.empty()) {
      survey.left_out.push_back({trace.files[i].path, std::string(fault), reads[i].calls, reads[i].bytes,
                                 fault == Inspector::kChanged});
      continue;
    }
    survey.is_replayed[i] = true;
    ++survey.files;
    survey.read_calls += reads[i].calls;
    survey.read_bytes += reads[i].bytes;
  }
  if (own_bytes == 0 && survey.read_bytes < units::kMiB) fail_for_no_reads(summary);
  std::ranges::stable_sort(survey.left_out, std::greater(), &Survey::LeftOut::read_bytes);
  FileReads lost;
  for (const Survey::LeftOut& one : survey.left_out)
    lost = {lost.calls + one.read_calls, lost.bytes + one.read_bytes};
  survey.left_out_share = std::max(ratio(lost.bytes, lost.bytes + survey.read_bytes),
                                   ratio(lost.calls, lost.calls + survey.read_calls));
  constexpr double kMostLeftOut = 0.35;
  if (survey.left_out_share > kMostLeftOut) {
    fail("{} of the reads cannot be replayed, which is too much: {}; {}",
         units::percent(survey.left_out_share), survey.left_out_in_words(),
         survey.left_out[0].has_changed ? "trace again, or add --changed-files to read them as they are now"
                                        : "restore them, trace again, or choose the others with --path");
  }
  return survey;
}

}  // namespace readshim
