#include "analyzer/replay/replay.h"

#include <unistd.h>

#include <algorithm>
#include <filesystem>

#include "analyzer/analysis/tally/summarize.h"
#include "analyzer/base/units.h"
#include "analyzer/compare/command_workload.h"
#include "analyzer/compare/experiment.h"
#include "analyzer/replay/player.h"
#include "analyzer/replay/script.h"

namespace readshim {
namespace {

// Runs the player in the program's place.
class ReplayWorkload : public CommandWorkload {
 public:
  ReplayWorkload(const Plan& plan, WorkingSet& files, const Say& say) : CommandWorkload(plan, files, say) {
    description_.is_the_program = false;
    description_.baseline = "the reads as recorded";
  }

  RunResult run(const ArmPlan& arm, const RunRequest& request) override {
    ArmPlan own = arm;
    // The player makes no use of the bytes, and all its calls go through libc.
    if (arm.policy) own.policy = arm.policy->with(kNoRaces | kLibcOnly);
    return CommandWorkload::run(own, request);
  }

 private:
  Launch launch_for(const ArmPlan& arm) const override {
    Launch launch = CommandWorkload::launch_for(arm);
    if (arm.kind == ArmPlan::Kind::zero_copy) launch.command.emplace_back(kZeroCopy);
    return launch;
  }

  // The time that the player gives leaves out its start.
  void score(const Outcome& outcome, RunResult& result) override {
    const std::optional<double> seconds = seconds_played(outcome.err.text());
    if (!seconds) return result.fail({"did not give the time of its reads", outcome.err.last_lines()});
    result.score = result.usage.wall_seconds = *seconds;
  }
};

// It has no name, so that it cannot be left behind; the player opens it through /proc. It may be large, and
// so is not kept in memory if there is a choice.
File make_script() {
  const char* chosen = getenv("TMPDIR");
  File file = nameless_file({chosen != nullptr ? chosen : "/var/tmp", "/var/tmp", "/tmp"});
  if (!file) fail("cannot make a temporary file: {}; set TMPDIR to a writable folder", describe_errno());
  return file;
}

bool reached_device(const Summary& summary) {
  const FileSet cold(summary,
                     [](const FileSummary& file) { return file.was_cold() && file.direct_bytes == 0; });
  const uint64_t touched = summary.totals.touched_bytes.value_or(summary.totals.read_bytes);
  const uint64_t fetched = summary.used.device_bytes
                               ? excess(*summary.used.device_bytes, summary.totals.direct_bytes)
                               : cold.sum.touched_bytes.value_or(0);
  return fetched > touched / 4;
}

}  // namespace

std::optional<double> Replay::saved_seconds(const Arm& arm) const {
  const auto before = comparison.baseline().spread(&Sample::score);
  const auto after = arm.spread(&Sample::score);
  return before && after && arm.speedup ? std::optional(before->median - after->median) : std::nullopt;
}

std::optional<double> Replay::predicted_speedup(const Arm& arm) const {
  const auto saved = saved_seconds(arm);
  if (!saved || !why_no_prediction().empty()) return std::nullopt;
  // By chance the replay may take longer than the whole run did, but a program cannot gain more than its
  // reads.
  const double whole =
      std::max(summary.wall_seconds, comparison.baseline().wall_seconds().value_or(Spread{}).median);
  return whole / (whole - *saved);
}

std::string Replay::why_no_prediction() const {
  const Conditions& conditions = comparison.plan.conditions;
  const auto has_stacks = [](const Image& image) { return !image.stacks.empty(); };
  if (summary.run.is_by_ptrace) return "ptrace slowed the traced run";
  if (!summary.run.policy.is_control()) return "the traced run was itself under a policy";
  if (summary.run.touch == abi::TouchMode::exact && summary.totals.mapped_bytes > 0)
    return "--touch exact slowed the traced run";
  if (std::ranges::any_of(summary.trace->images, has_stacks)) return "--stacks slowed the traced run";
  if (summary.trace->load_window()) return "a server's time is set by its load";
  if (!summary.coverage.saw(Seen::most) || summary.coverage.dropped_calls > 0 ||
      summary.coverage.unfinished_processes > 0 || summary.trace->runs.size() > 1)
    return "the trace is not of one whole run";
  if (summary.run.hosts != std::vector{host_name()}) return "the trace is from another machine";
  if (conditions.memory_bytes !=
      (summary.used.cap ? std::optional(summary.used.cap->cap_bytes) : std::nullopt))
    return "the traced run did not have this cap on memory";
  if (conditions.device.is_estimated() || conditions.device.label() != summary.used.device.label() ||
      conditions.device.how != summary.used.device.how)
    return "the traced run was not on this device";
  const bool was_cold = reached_device(summary);
  const bool is_cold = conditions.cache == CacheState::cold;
  if (!conditions.memory_bytes && was_cold != is_cold &&
      summary.totals.direct_bytes <= summary.totals.read_bytes / 2) {
    return was_cold ? "the traced run read from the device, and the replay did not; trace it again while its "
                      "files are cached, or try --cache cold"
                    : "the traced run was warm, and the replay was not";
  }
  if (comparison.baseline().wall_seconds().value_or(Spread{}).median > 1.25 * summary.wall_seconds)
    return "the reads alone took longer than the whole traced run did";
  return "";
}

Replay run_replay(Trace trace, const ReplayRequest& request, Plan plan) {
  const Selection& selection = request.selection;
  Replay replay{summarize(std::move(trace), selection)};
  replay.survey = survey_trace(replay.summary, selection.filter, request.takes_changed_files);
  const File script = make_script();
  replay.workers = write_script(replay.summary, selection.filter, replay.survey, script);
  plan.command = {std::filesystem::read_symlink("/proc/self/exe"), kPlayScript,
                  fmt::format("/proc/{}/fd/{}", getpid(), script.fd())};
  replay.comparison = run_experiment(
      plan,
      {[&](WorkingSet& files, const Say& say) { return std::make_unique<ReplayWorkload>(plan, files, say); },
       [&](const Bench& bench) {
         std::vector<ArmPlan> arms =
             !request.names_arms ? default_arms(plan, &bench) : std::vector<ArmPlan>();
         arms.emplace_back(ArmPlan::Kind::zero_copy, kZeroCopy);
         return arms;
       }});
  return replay;
}

}  // namespace readshim
