#include "analyzer/report/export/exports.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "analyzer/analysis/tally/summarize.h"
#include "analyzer/base/error.h"
#include "analyzer/base/text.h"
#include "analyzer/report/data/csv.h"
#include "analyzer/report/data/json_values.h"
#include "analyzer/trace/names.h"

namespace readshim {
namespace {

// Each file's host and path, quoted once.
struct Names {
  Names(const Trace& trace, std::string (*quote)(std::string_view)) {
    for (const TracedFile& file : trace.files) paths.push_back(quote(file.path));
    for (const Image& image : trace.images) hosts[&image] = quote(image.host);
  }
  std::vector<std::string> paths;
  std::map<const Image*, std::string> hosts;
};

std::string flags_of(const abi::Call& call) {
  return abi::is_read(call.kind.op) || call.kind.op == abi::Op::open
             ? (call.kind.argument != 0 ? "O_DIRECT" : "")
             : hint_name(call.kind);
}

// `row` takes the columns in the order of the CSV's heading.
void write_rows(ExportJob& job, const Names& names, const char* row, const char* unknown) {
  job.visit_calls([&](const TimedCall& timed) {
    const abi::Call& call = timed.call;
    job.output.write(fmt::format(fmt::runtime(row), timed.start_ns, timed.duration_ns,
                                 names.hosts.at(&timed.image), timed.image.header.pid, call.thread,
                                 name_of(call.kind.op), names.paths[timed.file],
                                 call.offset >= 0 ? std::to_string(call.offset) : unknown, call.length,
                                 call.result, name_of(call.kind.strategy), call.rewritten,
                                 words_for(call.kind.reason).id, call.detail, flags_of(call)));
  });
}

void write_csv_rows(ExportJob& job) {
  job.output.write(
      "start_ns,duration_ns,host,pid,tid,call,path,offset,length,result,strategy,rewritten_bytes,reason,"
      "flags,note\n");
  write_rows(job, Names(job.trace, csv_text), "{:.0f},{:.0f},{},{},{},{},{},{},{},{},{},{},{},{},{}\n", "");
}

void write_jsonl(ExportJob& job) {
  write_rows(
      job, Names(job.trace, json_text),
      R"({{"start_ns":{:.0f},"duration_ns":{:.0f},"host":{},"pid":{},"tid":{},"call":"{}","path":{},"offset":{},)"
      R"("length":{},"result":{},"strategy":"{}","rewritten_bytes":{},"reason":"{}","flags":{},"note":"{}"}})"
      "\n",
      "null");
}

// The events on one thread's track, which must nest. Times are in whole nanoseconds, as they are written.
class Track {
 public:
  // False if the event would cross another, or might.
  bool add(double start, double end) {
    if (start < last_start_) return false;
    last_start_ = start;
    while (!ends_.empty() && ends_.back() <= start) ends_.pop_back();
    if (!ends_.empty() && end > ends_.back()) return false;
    ends_.push_back(end);
    return true;
  }

 private:
  double last_start_ = -std::numeric_limits<double>::infinity();
  std::vector<double> ends_;  // of the events that are open, the innermost last
};

void write_perfetto(ExportJob& job) {
  constexpr uint64_t kPidsPerHost = 1 << 22;  // the kernel's most, so that hosts do not collide
  const Names names(job.trace, json_text);
  std::map<std::string, uint64_t> bases;
  const char* separator = "\n";
  const auto event = [&](const std::string& json) {
    job.output.write(std::exchange(separator, ",\n") + json);
  };
  job.output.write(R"({"displayTimeUnit":"ns","traceEvents":[)");
  for (const Image& image : job.trace.images) {
    const uint64_t base = bases.try_emplace(image.host, bases.size() * kPidsPerHost).first->second;
    event(fmt::format(R"({{"ph":"M","name":"process_name","pid":{},"args":{{"name":{}}}}})",
                      base + image.header.pid,
                      json_text((image.command.empty() ? "?" : image.command[0]) + " on " + image.host)));
  }
  std::map<std::pair<uint64_t, uint64_t>, Track> tracks;
  uint64_t last_id = 0;
  job.visit_calls([&](const TimedCall& timed) {
    const abi::Call& call = timed.call;
    const uint64_t base = bases.at(timed.image.host);
    const uint64_t pid = base + timed.image.header.pid;
    const uint64_t tid = base + call.thread;
    const double start = std::round(timed.start_ns);
    const double end = std::round(timed.start_ns + timed.duration_ns);
    const std::string what = fmt::format(R"("name":"{}","cat":"{}","pid":{},"tid":{})", name_of(call.kind.op),
                                         name_of(call.kind.strategy), pid, tid);
    const std::string arguments = fmt::format(R"("args":{{"path":{},"offset":{},"length":{},"result":{}}})",
                                              names.paths[timed.file], call.offset, call.length, call.result);
    // A thread goes on while its queued reads are in flight, so those are never events of its own track.
    const bool is_queued = call.kind.op == abi::Op::aio_read || call.kind.op == abi::Op::uring_read;
    if (!is_queued && tracks[{pid, tid}].add(start, end)) {
      event(fmt::format(R"({{"ph":"X",{},"ts":{:.3f},"dur":{:.3f},{}}})", what, start / 1000,
                        (end - start) / 1000, arguments));
    } else {
      const std::string which = fmt::format(R"({},"id2":{{"local":"{:#x}"}})", what, ++last_id);
      event(fmt::format(R"({{"ph":"b",{},"ts":{:.3f},{}}})", which, start / 1000, arguments));
      event(fmt::format(R"({{"ph":"e",{},"ts":{:.3f}}})", which, end / 1000));
    }
  });
  job.output.write("\n]}\n");
}

void write_folded(ExportJob& job) {
  std::map<std::string, uint64_t> bytes;
  const Summary summary = summarize(std::move(job.trace), job.selection);
  if (std::ranges::all_of(summary.trace->images, [](const Image& image) { return image.stacks.empty(); }) &&
      summary.call_sites.empty())
    fail("this trace has no call sites; record them with `readshim run --stacks`");
  for (const CallSite& site : summary.call_sites) {
    if (site.read_bytes > 0) bytes[printable(fold_stack(site.frames))] += site.read_bytes;
  }
  for (const auto& [stack, count] : bytes) job.output.write(fmt::format("{} {}\n", stack, count));
}

}  // namespace

void ExportJob::visit_calls(const std::function<void(const TimedCall&)>& visit) {
  const auto window = selection.is_cut_by_hand() ? selection.window_in(trace) : std::nullopt;
  bool is_empty = true;
  const auto note_and_visit = [&](const TimedCall& timed) {
    is_empty = false;
    visit(timed);
  };
  if (!for_each_selected_call(trace, selection.filter, window, "exporting", note_and_visit))
    warnings.emplace_back("the trace is incomplete: some calls are corrupt");
  if (is_empty && (window || !selection.filter.takes_all()))
    warnings.emplace_back(
        "no call is left; check --from, --to, --path and --exclude against readshim report");
}

std::span<const Exporter> exporters() {
  static constexpr std::array<Exporter, 5> kAll{{{"csv", write_csv_rows},
                                                 {"jsonl", write_jsonl},
                                                 {"perfetto", write_perfetto},
                                                 {"fio", write_fio_log},
                                                 {"folded", write_folded}}};
  return kAll;
}

}  // namespace readshim
