#include "analyzer/compare/command_workload.h"

#include <algorithm>
#include <utility>

#include "analyzer/advice/findings.h"
#include "analyzer/analysis/tally/summarize.h"
#include "analyzer/base/progress.h"
#include "analyzer/base/units.h"
#include "analyzer/compare/user_commands.h"
#include "analyzer/ptrace/tracer.h"
#include "analyzer/run/server/loaded_run.h"
#include "analyzer/run/tracing/trace_folder.h"

namespace readshim {
namespace {

// Advice and copies stay as they are, so a run under those would not get any faster.
bool can_be_lifted(const Policy& policy) {
  return !policy.replaces_mappings() &&
         std::ranges::any_of(policy.rules(), abi::serves_reads, &abi::Rule::strategy);
}

void note_cut(uint64_t until_ns, const Outcome& outcome, RunResult& result) {
  // A start that was held up for all that time has left none.
  const double allowed =
      std::max(1e-3, static_cast<double>(excess(until_ns, outcome.start_realtime_ns)) / 1e9);
  result.was_cut_short = until_ns != 0 && result.usage.wall_seconds > allowed;
  if (result.was_cut_short) result.usage.wall_seconds = allowed;
}

}  // namespace

CommandWorkload::CommandWorkload(const Plan& plan, WorkingSet& files, Say say)
    : plan_(plan), files_(files), say_(std::move(say)) {
  find_program(plan.command.at(0));
  if (const Limits limits{plan.conditions.memory_bytes, plan.conditions.device}) home_.emplace(limits);
  if (plan.conditions.device.is_estimated()) description_.score = Score::estimated_seconds;
  if (!plan.metrics.empty()) description_.score = Score::metric;
  for (const std::string& pattern : plan.metrics)
    metrics_.emplace_back(pattern, decimal_mark_of_locale(), metrics_.empty());
}

RunResult CommandWorkload::run(const ArmPlan& arm, const RunRequest& request) {
  const Stopwatch cost;
  prepare(plan_, signals_);
  // The profile that finds the files and counts their pages has no cap, which would hide some.
  std::optional<ControlGroup> group;
  if (home_ && request.profile.value_or(abi::TouchMode::off) == abi::TouchMode::off) group.emplace(*home_);
  const auto read_ahead =
      arm.read_ahead_bytes ? arm.read_ahead_bytes : plan_.conditions.device.read_ahead_bytes;
  read_ahead_.set(read_ahead ? files_.read_ahead_settings() : std::set<std::string>(), read_ahead);
  group ? files_.set_state(plan_.conditions.cache, *group) : files_.set_state(plan_.conditions.cache);
  if (group) group->cap_device();
  const bool watches_files = request.profile || (arm.policy && arm.policy->vouches());
  const WorkingSet::Stamps before = watches_files ? files_.stamps() : WorkingSet::Stamps();
  if (arm.fetches) prefetcher_.emplace(*arm.fetches, group ? &*group : nullptr);
  RunResult result;
  const uint64_t start_ns = realtime_ns();
  Launch launch = launch_for(arm);
  launch.group = group ? &*group : nullptr;
  std::optional<MemoryWatch> memory;
  if (request.samples_memory) launch.before_start = [&](pid_t keeper) { memory.emplace(keeper); };
  const Outcome outcome = run_arm(arm, request, std::move(launch), result);
  finish_prefetch(outcome, result);
  if (memory) result.memory = memory->finish(result.usage.peak_memory_bytes.value_or(0));
  if (const auto cap = group ? group->usage() : std::nullopt) check_cap(*cap, result);
  group.reset();
  read_ahead_.set({}, std::nullopt);
  if (watches_files) result.modified_files = files_.changed_since(before);
  result.digest = outcome.out.digest();
  side_effects_.used_terminal = side_effects_.used_terminal || outcome.used_terminal;
  side_effects_.printed_output = side_effects_.printed_output || !outcome.out.text().empty();
  if (!outcome.left_behind.empty()) {
    side_effects_.left_behind = outcome.left_behind;
    ++side_effects_.runs_that_left_processes;
  }
  if (result.succeeded() && !request.profile) score(outcome, result);
  if (result.succeeded() && !request.profile && plan_.conditions.device.is_estimated()) estimate(result);
  // With --check the user has said what matters, and another command may well write other files.
  if (result.succeeded() && plan_.check.empty() && !arm.is_alternative())
    check_written_files(arm, start_ns, result);
  check(plan_, signals_, result);
  result.cost_seconds = cost.seconds();
  return result;
}

void CommandWorkload::finish_prefetch(const Outcome& outcome, RunResult& result) {
  if (!prefetcher_) return;
  if (!prefetcher_->finish(result.usage) && result.succeeded())
    result.fail({"ran, but the prefetch beside it was killed or could not start"});
  prefetcher_.reset();
  // The program alone may have fetched nothing, which tells no disk from another.
  if (outcome.disks) result.usage.disk = outcome.disks->nearest_to(result.usage.device_bytes);
}

void CommandWorkload::check_written_files(const ArmPlan& arm, uint64_t start_ns, RunResult& result) {
  if (written_.has_learned()) {
    result.differing_files = written_.check(arm.is_baseline());
  } else if (arm.is_baseline() && result.summary) {
    written_.learn(*result.summary, start_ns);
  }
  side_effects_.written_files = written_.report();
}

void CommandWorkload::estimate(RunResult& result) const {
  const auto time = estimate_time(plan_.conditions.device, result.usage);
  if (!time)
    fail(
        "--device cannot estimate a time, since no disk of this machine counted the program's requests, as "
        "on NFS; "
        "copy its files to a local disk");
  result.score = time->seconds();
  result.score_error = time->error();
}

void CommandWorkload::check_cap(const CapUsage& cap, RunResult& result) {
  const uint64_t cached = files_.cached_bytes();
  side_effects_.bytes_past_cap = std::max(side_effects_.bytes_past_cap, excess(cached, cap.cached_bytes));
  if (cap.was_killed_by_oomd) fail("{}", oomd_kill_in_words(cap.cap_bytes));
  if (cap.kills == 0) return;
  // A server can lose a worker and go on.
  if (result.succeeded())
    result.failure = {"had a process killed by the memory cap of " + units::bytes(cap.cap_bytes)};
  result.ending = RunResult::Ending::out_of_memory;
  result.remedy = "; raise --memory";
}

Outcome CommandWorkload::run_arm(const ArmPlan& arm, const RunRequest& request, Launch launch,
                                 RunResult& result) {
  const ControlGroup* group = launch.group;
  ShimOptions options;
  options.policy = arm.policy.value_or(Policy());
  // A run that was killed could leave the program's files half written, so it only goes back to its own
  // reads.
  const auto start_patience = [&] {
    if (std::isfinite(request.patience_seconds) && can_be_lifted(options.policy) &&
        description_.score == Score::wall_seconds && !plan_.service.is_server())
      options.until_ns = realtime_ns() + static_cast<uint64_t>(request.patience_seconds * 1e9);
  };
  if (!request.profile) {
    start_patience();
    options.log = abi::LogMode::off;
    if (arm.policy) launch.environment = shim_environment(options, launch.program, launch.user);
    Outcome outcome = execute(launch, request.timeout_seconds, nullptr, result);
    note_cut(options.until_ns, outcome, result);
    return outcome;
  }
  const auto folder =
      std::make_shared<TemporaryFolder>(launch.user, "", group != nullptr && group->caps_memory());
  options.trace_folder = folder->path();
  options.touch = *request.profile;
  options.via = request.via;
  // Only the profiles that are slow anyway, none of whose times is used.
  if (options.touch == abi::TouchMode::exact || options.via == Via::ptrace)
    options.touch_times = TouchTimes::faults;
  options.max_trace = std::min({256 * units::kMiB, room_for_trace(folder->path()),
                                group != nullptr ? group->cap_bytes() / 32 : UINT64_MAX});
  options.may_evict = plan_.conditions.cache == CacheState::cold;
  std::optional<Tracer> tracer;
  if (options.via == Via::ptrace)
    launch.before_exec = [&started = tracer.emplace(options)] { return started.submit_to(); };
  start_patience();
  Tracing tracing(options);
  Outcome outcome = execute(launch, request.timeout_seconds, &tracing, result);
  note_cut(options.until_ns, outcome, result);
  if (tracer && tracer->has_died(true)) result.fail({"was ended, because its tracer was killed"});
  // The calls stay on disk, so the folder lasts as long as the summary.
  const auto summary_until = [&](std::optional<double> seconds) {
    Selection selection = plan_.selection();
    selection.to_seconds = seconds;
    return std::shared_ptr<const Summary>(new Summary(summarize(load_trace(folder->path()), selection)),
                                          [folder](const Summary* summary) { delete summary; });
  };
  result.summary = summary_until(std::nullopt);
  result.findings = find_findings(*result.summary);
  if (result.was_cut_short) {
    result.until_cut = summary_until(result.usage.wall_seconds);
    // The fallbacks after the cut are our own doing, but harm counts wherever it showed.
    std::erase_if(result.findings,
                  [](const Finding& finding) { return finding.severity() != Severity::error; });
    for (const Finding& finding : find_findings(*result.until_cut)) {
      if (!result.findings.has(finding.id)) result.findings.push_back(finding);
    }
  }
  return outcome;
}

Launch CommandWorkload::launch_for(const ArmPlan& arm) const { return launch_of(plan_, arm); }

Outcome CommandWorkload::execute(Launch launch, double timeout_seconds, Tracing* tracing, RunResult& result) {
  launch.timeout_seconds = timeout_seconds;
  if (prefetcher_) prefetcher_->begin_with(launch);
  // The first run has no time limit, so a server would hang it without a word.
  constexpr double kLongSeconds = 10;
  const Stopwatch running;
  std::function<void(pid_t)> watch;
  if (!std::exchange(has_run_, true) && description_.is_the_program) {
    watch = [&, has_said = false](pid_t) mutable {
      if (running.seconds() >= kLongSeconds && !std::exchange(has_said, true))
        say_("the first run is still going. If the command is a server, press Ctrl-C and give it a --load");
    };
  }
  Outcome outcome =
      tracing != nullptr ? run_traced(launch, *tracing, signals_) : run_child(launch, signals_, watch);
  result.usage = outcome.usage;
  if (const Failure failure = outcome.failure()) result.fail(failure, outcome.timed_out);
  result.remedy = outcome.timed_out ? "; raise --timeout, or if it is a server, give it a --load"
                                    : "; mend that, then compare";
  return outcome;
}

void CommandWorkload::score(const Outcome& outcome, RunResult& result) {
  for (Metric& metric : metrics_) {
    std::optional<Reading> reading = metric.read(outcome.out.text());
    if (!reading) reading = metric.read(outcome.err.text());
    if (!reading) {
      const bool saw_all = outcome.out.is_whole() && outcome.err.is_whole();
      return result.fail({fmt::format("{}printed no number that --metric '{}' matches{}",
                                      description_.has_untimed_start ? "ran, but --load " : "",
                                      printable(plan_.metrics[result.metrics.size()]),
                                      saw_all ? "" : " in the first and last 256 KiB of its output")});
    }
    result.metrics.push_back(*reading);
  }
  result.score = metrics_.empty() ? result.usage.wall_seconds : result.metrics[0].value;
}

ServerWorkload::ServerWorkload(const Plan& plan, WorkingSet& files, const Say& say)
    : CommandWorkload(plan, files, say), clients_(plan.service, say) {
  description_.first_step = "starting the server";
  if (plan.service.load.empty()) {
    if (description_.score == Score::wall_seconds) description_.score = Score::ready_seconds;
    return;
  }
  description_.has_untimed_start = true;
  description_.output = "the load's standard output";
}

Launch ServerWorkload::launch_for(const ArmPlan& arm) const { return server_of(plan_, arm); }

Outcome ServerWorkload::execute(Launch server, double timeout_seconds, Tracing* tracing, RunResult& result) {
  Launch load = load_of(plan_);
  load.timeout_seconds = timeout_seconds;
  if (prefetcher_) prefetcher_->begin_with(plan_.service.load.empty() ? server : load);
  try {
    LoadedRun run = run_under_load(std::move(server), load, clients_, signals_, tracing);
    if (run.interrupted_by != 0) throw Interrupted{run.interrupted_by};
    result.usage = run.stretch.usage;
    // It became ready at some time since the last try that failed.
    result.score_error = units::ratio(run.ready_slack_seconds / 2, result.usage.wall_seconds);
    return std::move(run.load);
  } catch (const ServerFailure& failed) {
    result.fail(failed.failure, failed.timed_out);
    if (tracing != nullptr) tracing->finish({});
    return {};
  }
}

}  // namespace readshim
