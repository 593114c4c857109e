#include "analyzer/cli/commands.h"
#include "analyzer/cli/open_trace.h"
#include "analyzer/cli/shared_options.h"
#include "analyzer/replay/manner.h"
#include "analyzer/replay/script.h"
#include "analyzer/report/comparison/result.h"
#include "analyzer/run/process/preload.h"
#include "shim/abi/words.h"

namespace readshim {
namespace {

std::vector<std::string> words_to_repeat(const CommandLine& line) {
  std::vector<std::string> words;
  for (const std::string name : {"path", "exclude", "from", "to"}) {
    for (const std::string& value : line.all(name)) add_option(words, "--" + name, value);
  }
  if (line.has("changed-files")) words.emplace_back("--changed-files");
  append(words, {"--", line.trace()});
  return words;
}

std::vector<ArmPlan> named_arms(const CommandLine& line) {
  std::vector<ArmPlan> arms;
  const auto add_once = [&](const ArmPlan& port) {
    if (std::ranges::count(arms, port.io, &ArmPlan::io) == 0) arms.push_back(port);
  };
  for (const std::string& io : line.all("io")) {
    const std::string name(abi::trim(io));
    if (name.starts_with(kDepthIs))
      fail("'{}' is not a policy; give a depth as --depth N", excerpt(name, 100));
    if (name == kZeroCopy || name == kPread) {
      add_once({ArmPlan::Kind::port, name});
    } else {
      arms.emplace_back(io, checked_policy(io));
    }
  }
  for (const uint64_t depth : line.counts("depth", 1, kMostDepth)) add_once(depth_arm(depth));
  return arms;
}

int replay(const CommandLine& line) {
  Plan plan;
  plan.conditions = conditions_of(line);
  read_race_options(line, plan);
  plan.verb = "replay";
  plan.operands = words_to_repeat(line);
  plan.arms = named_arms(line);
  const Selection selection = selection_of(line);
  const auto format = line.choice<Format>("format");
  require_conditions(plan.conditions);
  Output output(line.text("output"), line.has("force"));
  const Replay result =
      run_replay(open_trace(line.trace()), {selection, line.has("changed-files"), !plan.arms.empty()}, plan);
  show(result_of(result), format, output);
  return result.comparison.exit_status();
}

}  // namespace

Command replay_command() {
  return {
      {"replay", "Repeat a trace's reads under each strategy, and with no copy at all", "[TRACE]", false,
       with_race_options(with_selection_options(
           {{"io",
             "POLICY",
             "an arm beside zero-copy and pread; repeat it (default: mmap, direct, and what the reads "
             "suggest)",
             {},
             true},
            {"depth", "N", "an arm that keeps N reads in flight in each thread; repeat it", {}, true},
            {"changed-files", nullptr,
             "also replay files that have changed, if they are still long enough"}})),
       R"(The program is not run. Its files are opened read-only, at the paths that the trace has. The arm zero-copy
uses the bytes where a mapping has them, as a real port to mmap would. If the program maps its files, the
first touches of their pages are repeated, and the arm pread reads those pages instead.

Examples:
  readshim run sqlite3 big.db < lookups.sql && readshim replay
  readshim run --via ptrace ./go-server && readshim replay --cache cold --io mmap:advice=random
  readshim run --touch exact python3 loader.py && readshim replay --cache cold --depth 32
  readshim replay --from 10s --to 20s --path '*.sst' production.trace
)"},
      replay};
}

}  // namespace readshim
