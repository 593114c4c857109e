#include "analyzer/compare/live_workload.h"

#include <algorithm>

#include "analyzer/advice/findings.h"
#include "analyzer/analysis/tally/summarize.h"
#include "analyzer/base/error.h"
#include "analyzer/base/units.h"
#include "analyzer/compare/user_commands.h"
#include "analyzer/run/server/server.h"
#include "analyzer/run/server/stretch_meter.h"

namespace readshim {
namespace {

constexpr uint64_t kMaxTrace = 256 * units::kMiB;

std::vector<Policy> policies_of(const Plan& plan) {
  return map_to(plan.arms, [](const ArmPlan& arm) { return arm.policy.value_or(Policy()); });
}

}  // namespace

std::string why_not_live(const Plan& plan) {
  if (plan.conditions.device.is_given() ||
      std::ranges::any_of(plan.arms, [](const ArmPlan& arm) { return arm.read_ahead_bytes.has_value(); }))
    return "--live cannot take --device or --read-ahead, since what one slice fetches is cached for the "
           "next; leave out --live";
  if (plan.conditions.cache == CacheState::cold) {
    return "--live cannot keep a cache cold, since what one slice reads is cached for the next; leave out "
           "--live, and the server is restarted for each run";
  }
  if (plan.conditions.memory_bytes)
    return "--live cannot take --memory, since what one slice pushes out of the cache is missing in the "
           "next; leave out --live";
  std::set<bool> offsets;
  for (const ArmPlan& arm : plan.arms) {
    if (!arm.policy)
      return "--live switches the policy of one server, and --vs needs another; leave out --live";
    for (const abi::Rule& rule : arm.policy->rules()) {
      if (const char* effect = abi::lasting_effect_of(rule)) {
        return fmt::format(
            "--live cannot take '{}': {}, so its effect would outlast its slice and count for the other "
            "arms; leave out --live, and the server is restarted for each run",
            printable(arm.io), effect);
      }
      if (plan.needs_standby() && !abi::suits_standby(rule))
        return fmt::format(
            "--pid cannot take '{}', since a process on standby does not follow its mappings; try it with "
            "replay, or with restarts",
            printable(arm.io));
      if (abi::rewrites(rule.strategy)) offsets.insert(rule.kernel_offset);
    }
  }
  if (offsets.size() > 1)
    return "--live needs offset=kernel in every rule or in none, since its effect on a file outlasts a slice";
  return "";
}

LiveWorkload::LiveWorkload(const Plan& plan, WorkingSet& files)
    : plan_(plan), slice_seconds_(plan.slice_seconds.value_or(0)), files_(files) {
  description_ = {.runs_are_slices = true, .has_untimed_start = true, .baseline = "the server's own reads"};
}

void LiveWorkload::set_up_tracing() {
  ShimOptions options;
  options.trace_folder = folder_->path();
  options.touch = abi::TouchMode::off;
  options.max_trace = std::min(kMaxTrace, room_for_trace(folder_->path()));
  options.standby = plan_.needs_standby();
  if (!options.standby) {
    board_.emplace(policies_of(plan_), plan_.service.user);
    options.policy = board_->joined_policy();
    options.switchboard = board_->name();
  }
  tracing_.emplace(options);
}

void LiveWorkload::take_control() {
  controller_.emplace(family(), Controller::Wishes{folder_->path_for_process(), kMaxTrace},
                      choices_of(policies_of(plan_)), false);
}

Switch& LiveWorkload::board() { return controller_ ? static_cast<Switch&>(*controller_) : board_.value(); }

bool LiveWorkload::wait_for_reads(double seconds) {
  for (uint64_t calls = board().counts().calls;;) {
    if (controller_) controller_->look_for_processes();
    pass(slice_seconds_);
    if (std::exchange(calls, board().counts().calls) != calls) return true;
    if (clock_.seconds() > seconds) return false;
  }
}

void LiveWorkload::telling_failures(const std::function<void()>& work) const {
  try {
    work();
  } catch (const ServerFailure& failure) {
    throw Error(failure.failure.between(
        in_force_.empty() ? "the server "
                          : "the arms share one server, so its failure spoils them all. With " + in_force_ +
                                " in force, it "));
  }
}

LiveWorkload::Moment LiveWorkload::now() {
  require_alive();
  if (controller_) controller_->look_for_processes();
  const Usage usage = family().usage();
  return {clock_.seconds(), board().counts(), usage};
}

RunResult LiveWorkload::run(const ArmPlan& arm, const RunRequest& request) {
  RunResult result;
  telling_failures([&] {
    if (!has_started_) {
      prepare(plan_, signals_);
      start();
      has_started_ = true;
      last_ = now();
    }
    if (!has_set_cache_ && files_.report().files > 0) {
      files_.set_state(plan_.conditions.cache);
      has_set_cache_ = true;
    }
    const Stopwatch cost;
    const Policy policy = arm.policy.value_or(Policy());
    in_force_ = arm.policy ? arm.label() : "native";
    // A slice in which the process had to join afresh was partly its own reads.
    constexpr int kMostTries = 3;
    for (int tries = 1;; ++tries) {
      board().switch_to(policy, false);
      const uint64_t session = controller_ ? controller_->session() : 0;
      request.profile ? profile(policy, result) : time_slice(arm, result);
      if (!controller_ || controller_->session() == session || tries == kMostTries) break;
    }
    if (!plan_.latencies.empty() && !has_checked_log_) has_checked_log_ = check_request_log(plan_.latencies);
    result.cost_seconds = cost.seconds();
  });
  return result;
}

void LiveWorkload::time_slice(const ArmPlan& arm, RunResult& result) {
  const double seconds = side_effects_.shortened_slice_seconds.value_or(slice_seconds_);
  pass(seconds / 10);
  const Stopwatch settled;
  const ReadCounts reads_before = board().counts();
  result.from_realtime_ns = realtime_ns();
  pass_unless_hurt(seconds * 9 / 10);
  result.to_realtime_ns = last_slice_end_ns_ = realtime_ns();
  const ReadCounts reads = board().counts() - reads_before;
  result.read_throughput = units::ratio(reads.bytes, settled.seconds());
  result.score = score(arm, reads, result.read_throughput);
  const Moment before = std::exchange(last_, now());
  result.usage = usage_between(before.usage, last_.usage);
  result.usage.wall_seconds = last_.seconds - before.seconds;
  result.usage.peak_memory_bytes.reset();  // it is of all the arms together
  result.usage.ready_seconds.reset();
  result.usage.exit_status = 0;
  result.slice = last_.reads - before.reads;
  // A machine's speed wanders within a second, so the closer the arms' turns, the less of that comes between
  // them. The first slice, which is in no round, shows whether a short one would hold enough reads.
  constexpr uint64_t kReadsOfABusySlice = 2000;
  if (plan_.may_shorten_slices && !std::exchange(has_timed_a_slice_, true) &&
      reads.calls >= kReadsOfABusySlice)
    side_effects_.shortened_slice_seconds = slice_seconds_ / 5;
}

void LiveWorkload::profile(const Policy& policy, RunResult& result) {
  const WorkingSet::Stamps stamps = files_.stamps();
  pass_unless_hurt(2 * slice_seconds_);  // so that the profile is not one of mapping the files
  const StretchMeter meter(family(), folder_->path());
  board().switch_to(policy, true);
  const ReadCounts before = board().counts();
  constexpr int kMostSlices = 5;
  constexpr uint64_t kEnoughCalls = 100;
  for (int i = 0; i < kMostSlices && (board().counts() - before).calls < kEnoughCalls &&
                  pass_unless_hurt(slice_seconds_);)
    ++i;
  const Stretch stretch = meter.finish(0);
  board().switch_to(Policy(), false);
  result.slice = ReadCounts{};
  result.usage = stretch.usage;
  result.modified_files = files_.changed_since(stamps);
  result.summary = std::make_shared<const Summary>(summarize_so_far(policy, stretch));
  result.findings = find_findings(*result.summary);
  std::erase_if(result.findings,
                [](const Finding& finding) { return finding.id == FindingId::incomplete_trace; });
  last_ = now();
}

Summary LiveWorkload::summarize_so_far(const Policy& policy, const std::optional<Stretch>& stretch) {
  RunNotes notes = tracing_->notes();
  notes.policy = policy.spelling();
  describe_in(notes);
  notes.usage = family().usage();
  notes.load = stretch;
  save_notes(notes, folder_->path());
  Trace trace = load_trace(folder_->path());
  // The server is running, so a process may be in the midst of making its trace file.
  trace.problems.clear();
  return summarize(std::move(trace), plan_.selection());
}

void LiveWorkload::read_requests(const std::function<bool(double)>& is_last_look,
                                 const std::function<void(double)>& wait) {
  constexpr double kStepSeconds = 0.5;
  if (plan_.latencies.empty()) return;
  const auto reaches_the_end = [&](const Request& request) { return request.to_ns >= last_slice_end_ns_; };
  for (const Stopwatch waited;; wait(kStepSeconds)) {
    const bool is_last = is_last_look(waited.seconds());
    requests_ = read_request_log(plan_.latencies, {start_realtime_ns_, realtime_ns()}, is_last);
    if (is_last || std::ranges::any_of(requests_, reaches_the_end)) return;
  }
}

void LiveWorkload::finish(double seconds_left) {
  if (!std::exchange(has_started_, false)) return;
  board().switch_to(Policy(), false);
  controller_.reset();
  in_force_.clear();
  telling_failures([&] { stop(seconds_left); });
  side_effects_.harm = find_findings(summarize(load_trace(folder_->path())));
  std::erase_if(side_effects_.harm,
                [](const Finding& finding) { return finding.severity() != Severity::error; });
  RunResult checked;
  check(plan_, signals_, checked);
  if (!checked.succeeded()) throw Error(checked.failure.between("the server "));
}

}  // namespace readshim
