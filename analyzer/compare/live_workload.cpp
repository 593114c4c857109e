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

// What the rule leaves behind for the next arm, if anything.
const char* lasting_effect(const abi::Rule& rule) {
  for (const abi::RuleOption& option : abi::kOptions) {
    if (option.is_set_in(rule) && option.lasting_effect != nullptr) return option.lasting_effect;
  }
  return abi::traits_of(rule.strategy).lasting_effect;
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
      if (const char* effect = lasting_effect(rule)) {
        fail(
            "--live cannot take '{}': {}, so its effect would outlast its slice and count for the other "
            "arms; leave out --live, and the server is restarted for each run",
            printable(arm.io), effect);
      }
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
      clients_(plan.service, say),
      folder_(plan.service.user),
      board_(map_to(plan.arms, [](const ArmPlan& arm) { return arm.policy.value_or(Policy()); }),
             plan.service.user),
      tracing_(shim_options()) {
  description_ = {.score = Score::read_throughput,
                  .runs_are_slices = true,
                  .has_untimed_start = true,
                  .baseline = "the server's own reads",
                  .first_step = "starting the server",
                  .caveat =
                      "The rate of reads stands for the rate of requests only under a steady load that waits "
                      "for its answers."};
}

ShimOptions LiveWorkload::shim_options() const {
  ShimOptions options;
  options.policy = board_.joined_policy();
  options.trace_folder = folder_.path();
  options.touch = abi::TouchMode::off;
  options.max_trace = 256 * units::kMiB;
  options.switchboard = board_.id();
  return options;
}

void LiveWorkload::start() {
  prepare(plan_, signals_);
  Launch server = server_of(plan_, {});
  tracing_.prepare(server);
  server_ = std::make_unique<Server>(server, clients_, signals_);
  server_->get_ready(plan_.timeout_seconds.value_or(INFINITY));
  const uint64_t bytes_before = board_.counts().bytes;
  constexpr double kConnectSeconds = 0.3;
  const Failure failure = clients_.run("--load", load_of(plan_), [&](const Launch& launch) {
    load_ = std::make_unique<Child>(launch, signals_);
    clock_ = {};
    load_->wait(Until::command_ends, kConnectSeconds);
    server_->require_alive(kDuringLoad);
    return load_->exit_status().value_or(0) != 0 ? load_->take_outcome().failure("--load") : Failure();
  });
  if (failure) server_->fail_with(describe_failed_load(plan_.service, failure));
  // A client may take a while to start, and connecting makes a few reads of its own.
  try {
    for (uint64_t calls = board_.counts().calls;;) {
      pass(slice_seconds_);
      if (std::exchange(calls, board_.counts().calls) != calls) break;
      if (clock_.seconds() > plan_.service.ready_seconds) fail_without_reads();
    }
  } catch (const WorkloadEnded&) {
    if (board_.counts().bytes == bytes_before) fail_without_reads();
    throw;
  }
  last_ = now();
}

void LiveWorkload::fail_without_reads() {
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
  // In steps, since a load may wait for ever for a server that has died.
  constexpr double kStepSeconds = 1;
  for (const Stopwatch passed; passed.seconds() < seconds;) {
    const bool has_ended =
        load_->wait(Until::command_ends, std::min(kStepSeconds, seconds - passed.seconds()));
    if (has_ended) {
      end_load();
      // Each arm's profile takes three slices or more, and some rounds are dropped at both ends.
      const auto slices = static_cast<double>((plan_.arms.size() + 1) * (3 + plan_.warmup + 2 + 10));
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
  server_->require_alive(kDuringLoad);
  const Usage usage = server_->usage();
  return {clock_.seconds(), board_.counts(), usage};
}

RunResult LiveWorkload::run(const ArmPlan& arm, const RunRequest& request) {
  RunResult result;
  try {
    if (!server_) start();
    if (!has_set_cache_ && files_.report().files > 0) {
      files_.set_state(plan_.conditions.cache);
      has_set_cache_ = true;
    }
    const Stopwatch cost;
    const Policy policy = arm.policy.value_or(Policy());
    in_force_ = arm.policy ? arm.label() : "native";
    board_.switch_to(policy, false);
    request.profile ? profile(policy, result) : time_slice(result);
    result.cost_seconds = cost.seconds();
  } catch (const ServerFailure& failure) {
    fail_for(failure);
  }
  return result;
}

void LiveWorkload::time_slice(RunResult& result) {
  pass(slice_seconds_ / 10);
  const Stopwatch settled;
  const uint64_t bytes_before = board_.counts().bytes;
  pass(slice_seconds_ * 9 / 10);
  result.score = units::ratio(board_.counts().bytes - bytes_before, settled.seconds());
  const Moment before = std::exchange(last_, now());
  result.usage = usage_between(before.usage, last_.usage);
  result.usage.wall_seconds = last_.seconds - before.seconds;
  result.usage.peak_memory_bytes.reset();  // it is of all the arms together
  result.usage.exit_status = 0;
  result.slice = last_.reads - before.reads;
}

void LiveWorkload::profile(const Policy& policy, RunResult& result) {
  const WorkingSet::Stamps stamps = files_.stamps();
  pass(2 * slice_seconds_);  // so that the profile is not one of mapping the files
  const StretchMeter meter(*server_, folder_.path());
  board_.switch_to(policy, true);
  const ReadCounts before = board_.counts();
  constexpr int kMostSlices = 5;
  constexpr uint64_t kEnoughCalls = 100;
  for (int i = 0; i < kMostSlices && (board_.counts() - before).calls < kEnoughCalls; ++i)
    pass(slice_seconds_);
  const Stretch stretch = meter.finish(0);
  board_.switch_to(Policy(), false);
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
  RunNotes notes = tracing_.notes();
  notes.policy = policy.spelling();
  notes.pid = static_cast<uint32_t>(server_->pid());
  notes.start_realtime_ns = server_->start_realtime_ns();
  notes.usage = server_->usage();
  notes.load = stretch;
  save_notes(notes, folder_.path());
  Trace trace = load_trace(folder_.path());
  // The server is running, so a process may be in the midst of making its trace file.
  trace.problems.clear();
  return summarize(std::move(trace), plan_.selection());
}

void LiveWorkload::finish(double seconds_left) {
  if (!server_) return;
  board_.switch_to(Policy(), false);
  in_force_.clear();
  try {
    try {
      if (load_ && std::isfinite(seconds_left)) pass(seconds_left);
      if (load_) end_load();
    } catch (const WorkloadEnded&) {
      load_.reset();
    }
    tracing_.finish(server_->stop());
    server_.reset();
  } catch (const ServerFailure& failure) {
    fail_for(failure);
  }
  side_effects_.harm = find_findings(summarize(load_trace(folder_.path())));
  std::erase_if(side_effects_.harm,
                [](const Finding& finding) { return finding.severity() != Severity::error; });
  RunResult checked;
  check(plan_, signals_, checked);
  if (!checked.succeeded()) throw Error(checked.failure.between("the server "));
}

}  // namespace readshim
