#include "analyzer/replay/replay.h"

#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>

#include "analyzer/analysis/tally/summarize.h"
#include "analyzer/base/container.h"
#include "analyzer/base/installation.h"
#include "analyzer/base/optional_calls.h"
#include "analyzer/base/units.h"
#include "analyzer/compare/command_workload.h"
#include "analyzer/compare/experiment.h"
#include "analyzer/replay/player.h"
#include "analyzer/replay/read_queue.h"
#include "analyzer/replay/script.h"

namespace readshim {
namespace {

// Only a warm replay: from cold, or under a cap, a page that was used long ago need not be there any more.
bool is_warm(const Conditions& conditions) {
  return conditions.cache == CacheState::warm && !conditions.reaches_device();
}

// The shim cannot serve the reads of a ring, so under a policy that serves reads, threads keep them in
// flight. But a fault cannot be queued, and `chunk` keeps reads in flight by itself, for a reader that goes
// in order.
Manner::Queue queue_for(const Policy& policy, Manner::Queue usual) {
  if (policy.reads_from(abi::Source::mapping) ||
      std::ranges::any_of(policy.rules(), [](const abi::Rule& rule) { return rule.chunk != 0; }))
    return Manner::Queue::none;
  return std::ranges::any_of(policy.rules(), abi::serves_reads, &abi::Rule::strategy) ? Manner::Queue::threads
                                                                                      : usual;
}

Manner manner_of(const ArmPlan& arm, const Replay& replay, const Conditions& conditions) {
  Manner manner = arm.kind == ArmPlan::Kind::port ? Manner::of_words({&arm.io, 1}) : Manner();
  manner.reads_touches = manner.reads_touches || manner.depth > 0;
  manner.warms = is_warm(conditions);
  manner.shim_maps = arm.policy && arm.policy->reads_from(abi::Source::mapping);
  if (manner.maps_reads || (manner.depth == 0 && replay.survey.depth == 0)) return manner;
  const Manner::Queue usual = replay.has_ring ? Manner::Queue::ring : Manner::Queue::threads;
  manner.queue = arm.policy ? queue_for(*arm.policy, usual) : usual;
  return manner;
}

// Runs the player in the program's place.
class ReplayWorkload : public CommandWorkload {
 public:
  ReplayWorkload(const Plan& plan, WorkingSet& files, const Say& say, const Replay& replay)
      : CommandWorkload(plan, files, say), replay_(replay) {
    description_.is_the_program = false;
    description_.baseline = replay.survey.has_reads() ? "the reads as recorded" : "the touches as recorded";
  }

  RunResult run(const ArmPlan& arm, const RunRequest& request) override {
    manner_ = manner_of(arm, replay_, plan_.conditions);
    // A profile is there to find the files and count the work. It would not see a ring's reads, and would
    // take the warming for work.
    if (request.profile) {
      manner_.queue = Manner::Queue::none;
      manner_.warms = false;
    }
    ArmPlan own = arm;
    // The player makes no use of the bytes, and all its calls go through libc.
    if (arm.policy) own.policy = arm.policy->with(kNoRaces | kLibcOnly);
    return CommandWorkload::run(own, request);
  }

 private:
  Launch launch_for(const ArmPlan& arm) const override {
    Launch launch = CommandWorkload::launch_for(arm);
    append(launch.command, manner_.words());
    return launch;
  }

  // The time that the player gives leaves out its start.
  void score(const Outcome& outcome, RunResult& result) override {
    const std::optional<Usage> usage = usage_of_reads(result.usage, outcome.err.text());
    if (!usage) return result.fail({"did not give the time of its reads", outcome.err.last_lines()});
    result.usage = *usage;
    result.score = usage->wall_seconds;
    // The kernel's count lacks a ring's reads, and would make the run seem to have done less than its
    // profile.
    if (manner_.queue == Manner::Queue::ring) result.usage.read_chars.reset();
  }

  const Replay& replay_;
  Manner manner_;  // of the run that is being made
};

// Those that follow the user's own.
std::vector<ArmPlan> further_arms(const Plan& plan, const Bench& bench, const Survey& survey,
                                  bool names_arms) {
  std::vector<ArmPlan> arms = names_arms ? std::vector<ArmPlan>() : default_arms(plan, &bench);
  std::erase_if(arms, [&](const ArmPlan& arm) {
    return !survey.has_reads() && abi::serves_reads(arm.policy.value_or(Policy()).rules()[0].strategy);
  });
  for (const auto& [io, applies] :
       {std::pair(kPread, survey.has_touches()), {kZeroCopy, survey.has_reads()}}) {
    if (applies && std::ranges::count(plan.arms, io, &ArmPlan::io) == 0)
      arms.emplace_back(ArmPlan::Kind::port, io);
  }
  return arms;
}

void check_arms(const Plan& plan, const Survey& survey) {
  if (survey.touches == 0 && std::ranges::count(plan.arms, kPread, &ArmPlan::io) > 0)
    fail(
        "the arm pread reads the pages that mappings touched, and the replay has none; leave out --io pread");
  if (survey.read_calls == 0 && std::ranges::count(plan.arms, kZeroCopy, &ArmPlan::io) > 0)
    fail("the arm zero-copy takes the place of read calls, and the replay has none; try --io pread");
}

bool ring_works(const Plan& plan, const Survey& survey) {
  uint64_t depth = survey.depth;
  for (const ArmPlan& arm : plan.arms)
    depth = std::max<uint64_t>(depth, Manner::of_words({&arm.io, 1}).depth);
  return depth > 0 && may_call(std::vector<long>{SYS_io_uring_setup, SYS_io_uring_enter}) &&
         make_read_ring(static_cast<uint32_t>(depth)) != nullptr;
}

// It has no name, so that it cannot be left behind; the player opens it through /proc. It may be large, and
// so is not kept in memory if there is a choice.
File make_script() {
  const char* chosen = getenv("TMPDIR");
  File file = nameless_file({chosen != nullptr ? chosen : "/var/tmp", "/var/tmp", "/tmp", "/dev/shm"});
  if (!file) fail("cannot make a temporary file: {}; set TMPDIR to a writable folder", describe_errno());
  return file;
}

// The portable command is static, and so cannot load the shim. It brings a player that can, and a libc for
// it.
std::vector<std::string> player_command() {
  const auto bundle = bundle_folder();
  if (!bundle) return {own_program(), kPlayScript};
  return {*bundle / "ld-linux.so", "--library-path", *bundle, *bundle / "player"};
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

double for_each_thread(const Replay& replay, double seconds) {
  return seconds / static_cast<double>(std::max<size_t>(1, replay.script.workers));
}

}  // namespace

bool Replay::warms_mappings() const {
  return script.earlier_bytes > 0 && is_warm(comparison.plan.conditions);
}

std::string Replay::arms_at_another_depth() const {
  std::array<std::vector<std::string>, 3> by_queue;
  for (const Arm& arm : comparison.arms) {
    const Manner manner = manner_of(arm, *this, comparison.plan.conditions);
    if (!arm.samples.empty() && (manner.queue == Manner::Queue::none || has_ring))
      by_queue[static_cast<size_t>(manner.queue)].push_back(arm.label());
  }
  std::vector<std::string> parts;
  if (const auto& arms = by_queue[static_cast<size_t>(Manner::Queue::none)]; !arms.empty())
    parts.push_back(fmt::format("Under {}, each read is waited for.", join(arms, " and ")));
  if (const auto& arms = by_queue[static_cast<size_t>(Manner::Queue::threads)]; !arms.empty())
    parts.push_back(fmt::format(
        "Under {}, threads keep that depth, and cost more for each read than the baseline's io_uring does.",
        join(arms, " and ")));
  return join(parts, " ");
}

ArmPlan depth_arm(uint64_t depth) { return {ArmPlan::Kind::port, fmt::format("{}{}", kDepthIs, depth)}; }

std::optional<double> Replay::saved_seconds(const Arm& arm) const {
  const auto before = comparison.baseline().spread(&Sample::score);
  const auto after = arm.spread(&Sample::score);
  return before && after && arm.speedup ? std::optional(before->median - after->median) : std::nullopt;
}

std::optional<double> Replay::saved_after_calls_seconds(const Arm& arm) const {
  if (!arm.speedup) return std::nullopt;
  const double share = arm.io == kZeroCopy ? 1
                       : arm.policy && arm.profile && arm.policy->reads_from(abi::Source::mapping)
                           ? arm.profile->effect.rewritten_share.value_or(0)
                           : 0;
  // A program that does little between its reads has little to be slowed.
  const double between = summary.wall_seconds - for_each_thread(*this, summary.totals.read_ns / 1e9);
  return share *
         std::clamp(between / 4, 0.0, for_each_thread(*this, call_costs.aftermath * survey.read_calls));
}

double Replay::logging_seconds() const {
  return std::min(summary.wall_seconds / 4, for_each_thread(*this, call_costs.logging * survey.read_calls));
}

std::optional<double> Replay::predicted_speedup(const Arm& arm) const {
  const auto saved = saved_seconds(arm);
  if (!saved || !why_no_prediction().empty()) return std::nullopt;
  // By chance the replay may take longer than the whole run did, but a program cannot gain more than its
  // reads.
  const double whole = std::max(summary.wall_seconds - logging_seconds(),
                                comparison.baseline().wall_seconds().value_or(Spread{}).median);
  const double of_reads = arm.speedup.value_or(Speedup{}).estimate;
  const double left = std::max(1e-9, whole - *saved - saved_after_calls_seconds(arm).value_or(0));
  return std::clamp(whole / left, std::min(1.0, of_reads), std::max(1.0, of_reads));
}

std::string Replay::why_no_prediction() const {
  const Conditions& conditions = comparison.plan.conditions;
  const auto has_stacks = [](const Image& image) { return !image.stacks.empty(); };
  if (summary.run.is_by_ptrace) return "ptrace slowed the traced run";
  if (survey.has_touches()) return "a trace has only the first touch of each mapped page";
  if (!summary.run.policy.is_control()) return "the traced run was itself under a policy";
  if (summary.run.touch == abi::TouchMode::exact && summary.totals.mapped_bytes > 0)
    return "--touch exact slowed the traced run";
  if (std::ranges::any_of(summary.trace->images, has_stacks)) return "--stacks slowed the traced run";
  if (summary.trace->load_window()) return "a server's time is set by its load";
  if (!summary.coverage.saw(Seen::most) || summary.coverage.dropped_calls > 0 ||
      summary.coverage.unfinished_processes > 0 || summary.trace->runs.size() > 1)
    return "the trace is not of one whole run";
  if (summary.run.hosts != std::vector{host_name()})
    return is_in_container()
               ? "the trace is from another machine, or from a container with another --hostname"
               : "the trace is from another machine";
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
  const File script = make_script();
  {
    const std::vector<Touch> touches = list_touches(replay.summary);
    replay.survey = survey_trace(replay.summary, selection.filter, touches, request.takes_changed_files);
    check_arms(plan, replay.survey);
    replay.script = write_script(replay.summary, selection.filter, touches, replay.survey, script);
  }
  replay.call_costs = measure_call_costs(script);
  replay.has_ring = ring_works(plan, replay.survey);
  plan.command = player_command();
  plan.command.push_back(proc_path(getpid(), fmt::format("fd/{}", script.fd())));
  replay.comparison = run_experiment(
      plan,
      {[&](WorkingSet& files, const Say& say) {
         return std::make_unique<ReplayWorkload>(plan, files, say, replay);
       },
       [&](const Bench& bench) { return further_arms(plan, bench, replay.survey, request.names_arms); }});
  return replay;
}

}  // namespace readshim
