#include "analyzer/replay/replay.h"

#include <unistd.h>

#include <algorithm>
#include <filesystem>

#include "analyzer/analysis/tally/summarize.h"
#include "analyzer/base/text.h"
#include "analyzer/base/units.h"
#include "analyzer/compare/command_workload.h"
#include "analyzer/compare/experiment.h"
#include "analyzer/replay/player.h"
#include "analyzer/replay/script.h"
#include "analyzer/replay/script_writer.h"

namespace readshim {
namespace {

// Runs the player as a command. Its time is the one that it prints, which leaves out its start.
class ReplayWorkload : public Workload {
 public:
  ReplayWorkload(const Plan& plan, WorkingSet& files, const Say& say)
      : plan_(timing_itself(plan)), player_(plan_, files, say) {}

  RunResult run(const ArmPlan& arm, const RunRequest& request) override {
    ArmPlan own = arm;
    if (arm.is_command) own.io = "exec " + shell_command(plan_.command) + " " + kZeroCopy;
    // The player makes no use of the bytes, and all its calls go through libc.
    if (arm.policy) own.policy = arm.policy->with(kNoRaces | kLibcOnly);
    RunResult result = player_.run(own, request);
    if (!result.metrics.empty()) result.usage.wall_seconds = result.metrics[0].value / 1e9;
    result.metrics.clear();
    side_effects_ = player_.side_effects();
    return result;
  }

 private:
  static Plan timing_itself(Plan plan) {
    plan.metrics = {kPlayerTime};
    return plan;
  }

  Plan plan_;
  CommandWorkload player_;
};

// It has no name, so that it cannot be left behind; the player opens it through /proc. It may be large, and
// so is not kept in memory if there is a choice.
File make_script() {
  const char* chosen = getenv("TMPDIR");
  for (const char* folder : {chosen != nullptr ? chosen : "/var/tmp", "/var/tmp", "/tmp"}) {
    if (File file(folder, O_TMPFILE | O_RDWR); file) return file;
  }
  fail("cannot make a temporary file: {}; set TMPDIR to a writable folder", describe_errno());
}

bool reached_device(const Summary& summary) {
  const FileGroup cold(summary,
                       [](const FileSummary& file) { return was_cold(file) && file.direct_bytes == 0; });
  const uint64_t touched = summary.totals.touched_bytes.value_or(summary.totals.read_bytes);
  const uint64_t fetched =
      summary.device_bytes
          ? *summary.device_bytes - std::min(*summary.device_bytes, summary.totals.direct_bytes)
          : cold.sum.touched_bytes.value_or(0);
  return fetched > touched / 4;
}

}  // namespace

std::optional<double> Replay::saved_seconds(const Arm& arm) const {
  const auto before = comparison.baseline().wall_seconds();
  const auto after = arm.wall_seconds();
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
  const Plan& plan = comparison.plan;
  const auto has_stacks = [](const Image& image) { return !image.stacks.empty(); };
  if (summary.is_by_ptrace()) return "ptrace slowed the traced run";
  if (!summary.policy.is_control()) return "the traced run was itself under a policy";
  if (summary.touch == abi::TouchMode::exact && summary.totals.mapped_bytes > 0)
    return "--touch exact slowed the traced run";
  if (std::ranges::any_of(summary.trace->images, has_stacks)) return "--stacks slowed the traced run";
  if (summary.trace->load_window()) return "a server's time is set by its load";
  if (summary.missed_much() || summary.dropped_calls > 0 || summary.unfinished_processes > 0 ||
      summary.trace->runs.size() > 1)
    return "the trace is not of one whole run";
  if (summary.hosts != std::vector{host_name()}) return "the trace is from another machine";
  if (plan.memory_bytes != (summary.cap ? std::optional(summary.cap->cap_bytes) : std::nullopt))
    return "the traced run did not have this cap on memory";
  const bool was_cold = reached_device(summary);
  const bool is_cold = plan.cache == CacheState::cold;
  if (!plan.memory_bytes && was_cold != is_cold &&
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
  replay.lanes = write_script(replay.summary, selection.filter, replay.survey, script);
  plan.command = {std::filesystem::read_symlink("/proc/self/exe"), kPlayScript,
                  fmt::format("/proc/{}/fd/{}", getpid(), script.fd())};
  replay.comparison = run_experiment(
      plan,
      {[&](WorkingSet& files, const Say& say) { return std::make_unique<ReplayWorkload>(plan, files, say); },
       [&](const Bench& bench) {
         std::vector<ArmPlan> arms =
             !request.names_arms ? default_arms(plan, *bench.profile) : std::vector<ArmPlan>();
         arms.push_back({kZeroCopy, {}, {}, true});
         return arms;
       }});
  return replay;
}

}  // namespace readshim
