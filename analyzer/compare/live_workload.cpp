#include "analyzer/compare/live_workload.h"

#include <algorithm>

#include "analyzer/advice/findings.h"
#include "analyzer/analysis/tally/summarize.h"
#include "analyzer/base/error.h"
#include "analyzer/base/units.h"
#include "analyzer/compare/user_commands.h"
#include "analyzer/run/process/descendants.h"
#include "analyzer/run/server/loaded_run.h"
#include "analyzer/run/server/stretch_meter.h"

namespace readshim {
namespace {

using Until = Child::Until;

constexpr const char* kDuringLoad = "during the load";

constexpr uint64_t kMaxTrace = 256 * units::kMiB;

double speed_of(const ReadCounts& reads) {
  return units::ratio(reads.bytes, static_cast<double>(reads.read_ns) / 1e9);
}

std::vector<Policy> policies_of(const Plan& plan) {
  return map_to(plan.arms, [](const ArmPlan& arm) { return arm.policy.value_or(Policy()); });
}

}  // namespace

void require_switchable(const Plan& plan) {
  if (plan.conditions.device.is_given() ||
      std::ranges::any_of(plan.arms, [](const ArmPlan& arm) { return arm.read_ahead_bytes.has_value(); }))
    fail(
        "--live cannot take --device or --read-ahead, since what one slice fetches is cached for the next; "
        "leave out --live");
  if (plan.conditions.cache == CacheState::cold) {
    fail(
        "--live cannot keep a cache cold, since what one slice reads is cached for the next; leave out "
        "--live, and the server is restarted for each run");
  }
  if (plan.conditions.memory_bytes)
    fail(
        "--live cannot take --memory, since what one slice pushes out of the cache is missing in the next; "
        "leave out --live");
  std::set<bool> offsets;
  for (const ArmPlan& arm : plan.arms) {
    if (!arm.policy)
      fail("--live switches the policy of one server, and --vs needs another; leave out --live");
    for (const abi::Rule& rule : arm.policy->rules()) {
      if (const char* effect = abi::lasting_effect_of(rule)) {
        fail(
            "--live cannot take '{}': {}, so its effect would outlast its slice and count for the other "
            "arms; leave out --live, and the server is restarted for each run",
            printable(arm.io), effect);
      }
      if (plan.needs_standby() && !abi::suits_standby(rule))
        fail(
            "--pid cannot take '{}', since a process on standby does not follow its mappings; try it with "
            "replay, or with restarts",
            printable(arm.io));
      if (abi::rewrites(rule.strategy)) offsets.insert(rule.kernel_offset);
    }
  }
  if (offsets.size() > 1)
    fail("--live needs offset=kernel in every rule or in none, since its effect on a file outlasts a slice");
}

LiveWorkload::LiveWorkload(const Plan& plan, WorkingSet& files, const Say& say)
    : plan_(plan),
      slice_seconds_(plan.slice_seconds.value_or(0)),
      files_(files),
      clients_(plan.service, say) {
  description_ = {.score = Score::read_throughput,
                  .runs_are_slices = true,
                  .has_untimed_start = true,
                  .baseline = "the server's own reads",
                  .first_step = "starting the server",
                  .caveat =
                      "The rate of reads stands for the rate of requests only under a steady load that waits "
                      "for its answers."};
  if (plan.pid) {
    description_.score = Score::read_speed;
    description_.first_step = "waiting for its reads";
    description_.caveat = nullptr;
    folder_.emplace(process_.emplace(*plan.pid), "");
    mounts_ = process_->mounts();
  } else {
    folder_.emplace(plan.service.user);
  }
  if (!plan.needs_standby()) board_.emplace(policies_of(plan), plan.service.user);
  tracing_.emplace(shim_options());
}

ShimOptions LiveWorkload::shim_options() const {
  ShimOptions options;
  options.trace_folder = folder_->path();
  options.touch = abi::TouchMode::off;
  options.max_trace = std::min(kMaxTrace, room_for_trace(folder_->path()));
  options.standby = !board_;
  if (board_) {
    options.policy = board_->joined_policy();
    options.switchboard = board_->name();
  }
  return options;
}

ProcessFamily& LiveWorkload::family() { return process_ ? static_cast<ProcessFamily&>(*process_) : *server_; }
Switch& LiveWorkload::board() { return controller_ ? static_cast<Switch&>(*controller_) : board_.value(); }

void LiveWorkload::start() {
  prepare(plan_, signals_);
  if (process_) {
    tracing_->prepare(*process_, {}, {});
  } else {
    start_server();
  }
  if (!board_) take_control();
  has_started_ = true;
  wait_for_reads();
  last_ = now();
}

void LiveWorkload::start_server() {
  Launch server = server_of(plan_, {});
  tracing_->prepare(server);
  server_ = std::make_unique<Server>(server, clients_, signals_);
  server_->get_ready(plan_.timeout_seconds.value_or(INFINITY));
  side_effects_.ready_seconds = server_->usage().ready_seconds;
}

void LiveWorkload::take_control() {
  if (process_ && !is_on_standby(*process_))
    fail(
        "process {0} is not on standby. Start it once with LD_PRELOAD={1} {2}=1; or leave it as it is, and "
        "try policies on its reads with `readshim attach {0}` and `readshim replay`",
        process_->pid(), shell_word(library_path()), abi::kEnvStandby);
  controller_.emplace(family(), Controller::Wishes{folder_->path_for_process(), kMaxTrace},
                      choices_of(policies_of(plan_)), false);
}

void LiveWorkload::start_load() {
  constexpr double kConnectSeconds = 0.3;
  const Failure failure = clients_.run("--load", load_of(plan_), [&](const Launch& launch) {
    load_ = std::make_unique<Child>(launch, signals_);
    clock_ = {};
    load_->wait(Until::command_ends, kConnectSeconds);
    server_->require_alive(kDuringLoad);
    return load_->exit_status().value_or(0) != 0 ? load_->take_outcome().failure("--load") : Failure();
  });
  if (failure) server_->fail_with(describe_failed_load(plan_.service, failure));
}

// A client may take a while to start, and connecting makes a few reads of its own.
void LiveWorkload::wait_for_reads() {
  constexpr double kPatienceSeconds = 10;
  const uint64_t bytes_before = board().counts().bytes;
  if (server_) start_load();
  try {
    for (uint64_t calls = board().counts().calls;;) {
      if (controller_) controller_->look_for_processes();
      pass(slice_seconds_);
      if (std::exchange(calls, board().counts().calls) != calls) break;
      if (clock_.seconds() > (process_ ? kPatienceSeconds : plan_.service.ready_seconds))
        fail_without_reads();
    }
  } catch (const WorkloadEnded&) {
    if (board().counts().bytes == bytes_before) fail_without_reads();
    throw;
  }
}

void LiveWorkload::fail_without_reads() {
  if (process_)
    fail(
        "process {0} made no read of a file in {1}, so there is nothing to compare. It may be idle, map its "
        "files or have them in a cache of its own; `readshim attach {0}` shows which",
        process_->pid(), units::seconds(clock_.seconds()));
  const Summary summary = summarize_so_far(Policy(), std::nullopt);
  const Findings findings = find_findings(summary);
  const auto gap = std::ranges::find_if(findings, [](const Finding& finding) {
    return finding.severity() != Severity::info && finding.id != FindingId::incomplete_trace;
  });
  fail(
      "--live ranks by the bytes that the server reads, and it made no read of a file in {} under the load. "
      "{}",
      units::seconds(clock_.seconds()),
      !summary.coverage.saw(Seen::all) && gap != findings.end()
          ? gap->message
          : "It may map its files or have them in a cache of its own; `readshim run --load` shows which");
}

void LiveWorkload::fail_for(const ServerFailure& failure) const {
  throw Error(failure.failure.between(
      in_force_.empty() ? "the server "
                        : "the arms share one server, so its failure spoils them all. With " + in_force_ +
                              " in force, it "));
}

void LiveWorkload::pass(double seconds) {
  if (process_) return signals_.sleep(seconds);
  // In steps, since a load may wait for ever for a server that has died.
  constexpr double kStepSeconds = 1;
  for (const Stopwatch passed; passed.seconds() < seconds;) {
    const bool has_ended =
        load_->wait(Until::command_ends, std::min(kStepSeconds, seconds - passed.seconds()));
    if (has_ended) {
      end_load();
      // Each arm's profile takes three slices or more, and some rounds are dropped at both ends.
      const auto slices = static_cast<double>((plan_.arms.size() + 1) * (3 + plan_.warmup + 2 + 10));
      if (plan_.verb == "tune")
        throw WorkloadEnded{
            "--load ended before the search did. --live runs it only once, so make it last longer than "
            "--budget, which is 60 s by default"};
      throw WorkloadEnded{
          fmt::format("--load ended before a round could be timed. --live runs it only once, so make it last "
                      "{:.0f} s or more, or shorten --slice",
                      std::ceil(1 + slices * slice_seconds_))};
    }
    if (passed.seconds() < seconds) server_->require_alive(kDuringLoad);
  }
}

void LiveWorkload::end_load() {
  if (load_->exit_status().value_or(0) != 0) server_->let_it_end();
  // Before the load is ended, since a server need not survive losing its client.
  server_->require_alive(kDuringLoad);
  if (!load_->exit_status()) side_effects_.ended_load_after_seconds = clock_.seconds();
  const Outcome load = load_->take_outcome();
  side_effects_.load_cores = units::ratio(load.usage.cpu_seconds(), clock_.seconds());
  load_.reset();
  if (const Failure failure = load.failure("ran, but --load")) server_->fail_with(failure);
}

LiveWorkload::Moment LiveWorkload::now() {
  if (server_) server_->require_alive(kDuringLoad);
  if (process_ && !process_->is_alive())
    fail("process {} ended{}; its log should say whether it was stopped or failed", process_->pid(),
         in_force_.empty() ? "" : " while " + in_force_ + " was in force");
  if (controller_) controller_->look_for_processes();
  const Usage usage = family().usage();
  return {clock_.seconds(), board().counts(), usage};
}

// One slow step may be a wait for the processor. All arms are treated alike, so that this favours none.
bool LiveWorkload::pass_unless_hurt(double seconds) {
  constexpr double kStepSeconds = 0.01;
  constexpr double kFarSlower = 10;
  if (!process_ || baseline_speeds_.empty()) {
    pass(seconds);
    return true;
  }
  const double usual = spread_of(baseline_speeds_).value_or(Spread{}).median;
  int slow_steps = 0;
  for (const Stopwatch passed; passed.seconds() < seconds && slow_steps < 2;) {
    const ReadCounts before = board().counts();
    pass(std::min(kStepSeconds, seconds - passed.seconds()));
    if (const double speed = speed_of(board().counts() - before); speed > 0)
      slow_steps = speed < usual / kFarSlower ? slow_steps + 1 : 0;
  }
  return slow_steps < 2;
}

RunResult LiveWorkload::run(const ArmPlan& arm, const RunRequest& request) {
  RunResult result;
  try {
    if (!has_started_) start();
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
      request.profile ? profile(policy, result) : time_slice(result);
      if (!controller_ || controller_->session() == session || tries == kMostTries) break;
    }
    if (arm.is_baseline() && !request.profile && result.score > 0) baseline_speeds_.push_back(result.score);
    if (!plan_.latencies.empty() && !has_checked_log_) has_checked_log_ = check_request_log(plan_.latencies);
    result.cost_seconds = cost.seconds();
  } catch (const ServerFailure& failure) {
    fail_for(failure);
  }
  return result;
}

void LiveWorkload::time_slice(RunResult& result) {
  const double seconds = side_effects_.shortened_slice_seconds.value_or(slice_seconds_);
  pass(seconds / 10);
  const Stopwatch settled;
  const ReadCounts reads_before = board().counts();
  result.from_realtime_ns = realtime_ns();
  pass_unless_hurt(seconds * 9 / 10);
  result.to_realtime_ns = last_slice_end_ns_ = realtime_ns();
  const ReadCounts reads = board().counts() - reads_before;
  result.read_throughput = units::ratio(reads.bytes, settled.seconds());
  result.score = process_ ? speed_of(reads) : result.read_throughput;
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
  notes.pid = static_cast<uint32_t>(process_ ? process_->pid() : server_->pid());
  notes.start_realtime_ns = process_ ? start_realtime_ns_ : server_->start_realtime_ns();
  notes.usage = family().usage();
  if (controller_) notes.attachment = Attachment{.pid = notes.pid, .reads_by = "library", .mounts = mounts_};
  notes.load = stretch;
  save_notes(notes, folder_->path());
  Trace trace = load_trace(folder_->path());
  // The server is running, so a process may be in the midst of making its trace file.
  trace.problems.clear();
  return summarize(std::move(trace), plan_.selection());
}

// A load may write its log only as it ends.
void LiveWorkload::read_requests() {
  constexpr double kStepSeconds = 0.5;
  const double patience = load_ ? 30 : process_ ? 3 : 0;
  const auto is_whole = [&] {
    return std::ranges::any_of(requests_,
                               [&](const Request& request) { return request.to_ns >= last_slice_end_ns_; });
  };
  for (const Stopwatch waited;;) {
    const bool is_last_look = waited.seconds() >= patience || (server_ && !load_);
    requests_ = read_request_log(plan_.latencies, {start_realtime_ns_, realtime_ns()}, is_last_look);
    if (is_last_look || is_whole()) return;
    try {
      pass(kStepSeconds);
    } catch (const WorkloadEnded&) {
      load_.reset();
    }
  }
}

void LiveWorkload::stop_server(double seconds_left) {
  try {
    try {
      if (load_ && std::isfinite(seconds_left) && plan_.verb != "tune") pass(seconds_left);
    } catch (const WorkloadEnded&) {
      load_.reset();
    }
    if (!plan_.latencies.empty()) read_requests();
    if (load_) end_load();
    tracing_->finish(server_->stop());
    server_.reset();
  } catch (const ServerFailure& failure) {
    fail_for(failure);
  }
}

void LiveWorkload::finish(double seconds_left) {
  if (!std::exchange(has_started_, false)) return;
  board().switch_to(Policy(), false);
  controller_.reset();
  in_force_.clear();
  if (server_) {
    stop_server(seconds_left);
  } else if (!plan_.latencies.empty()) {
    read_requests();
  }
  side_effects_.harm = find_findings(summarize(load_trace(folder_->path())));
  std::erase_if(side_effects_.harm,
                [](const Finding& finding) { return finding.severity() != Severity::error; });
  RunResult checked;
  check(plan_, signals_, checked);
  if (!checked.succeeded()) throw Error(checked.failure.between("the server "));
}

}  // namespace readshim
