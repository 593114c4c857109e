#include "analyzer/attach/attach.h"

#include "analyzer/analysis/tally/summarize.h"
#include "analyzer/base/progress.h"
#include "analyzer/base/units.h"
#include "analyzer/cli/commands.h"
#include "analyzer/cli/shared_options.h"
#include "analyzer/run/tracing/trace_folder.h"

namespace readshim {
namespace {

// Reading the trace takes longer as it grows, so it is done ever more seldom.
class Ticker {
 public:
  void show(double seconds, const std::string& folder) {
    if (isatty(STDERR_FILENO) != 1) return;
    if (seconds >= next_look_) {
      const Stopwatch look;
      busiest_ = busiest_in(folder);
      next_look_ = seconds + std::max(1.0, 20 * look.seconds());
    }
    progress_.show(fmt::format("{:.0f} s, Ctrl-C ends{}", seconds, busiest_));
  }
  void clear() { progress_.clear(); }

 private:
  static std::string busiest_in(const std::string& folder) {
    constexpr size_t kMost = 3;
    std::vector<std::string> files;
    const Summary summary = summarize(load_trace(folder));
    for (const FileSummary* file : FileSet(summary).files) {
      if (files.size() == kMost || file->read_bytes + file->mapped_bytes == 0) continue;
      files.push_back(fmt::format("{} {}", excerpt(abi::base_name(file->path), 24),
                                  file->read_bytes > 0 ? units::bytes(file->read_bytes) : "mapped"));
    }
    return files.empty() ? "" : ": " + join(files, ", ");
  }

  Progress progress_{0};
  std::string busiest_;
  double next_look_ = 0.5;
};

int run_attach(const CommandLine& line) {
  if (line.operands().size() != 1)
    fail(
        "attach takes the number of one process, whose descendants come with it; try: readshim attach "
        "$(pgrep -o NAME)");
  AttachPlan plan;
  plan.seconds = line.seconds("for").value_or(INFINITY);
  if (plan.seconds <= 0)
    fail("--for takes a time above 0, such as 30s, not '{}'", excerpt(line.text("for"), 100));
  plan.pid = RunningProcess::parse(line.operands()[0]);
  plan.stacks = line.has("stacks");
  plan.max_trace = max_trace_of(line);
  const std::string given = line.text("output", kDefaultTrace);
  plan.destination = check_trace_folder(given);
  Ticker ticker;
  if (!line.has("quiet"))
    plan.watch = [&](double seconds, const std::string& folder) { ticker.show(seconds, folder); };
  attach(plan);
  ticker.clear();
  if (!line.has("quiet")) print_summary(plan.destination, given);
  return 0;
}

}  // namespace

Command attach_command() {
  return {
      {"attach",
       "Trace a process that is already running, and print a summary",
       "PID",
       false,
       {{"for", "TIME", "how long to trace (default: until Ctrl-C, or the end of the process)"},
        {"output,o", "DIR", "the trace folder (default readshim.trace)"},
        kMaxTraceOption,
        {"stacks", nullptr, "record the code that faults; and call sites, if the process is on standby"},
        {"quiet,q", nullptr, "print no progress and no summary"}},
       R"(The process is never stopped, and its descendants are traced too. Its owner sees its files, mappings and pages.
Its reads are seen too if readshim runs as root, or if it was started with the library and READSHIM_STANDBY=1.

Examples:
  readshim attach --for 30s $(pgrep -o postgres)
  sudo readshim attach -o etcd.trace $(pgrep -o etcd)
)",
       {{"--io", "it only observes; try policies with compare --live --pid, or with replay on its trace"}}},
      run_attach};
}

}  // namespace readshim
