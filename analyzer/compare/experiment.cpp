#include "analyzer/compare/experiment.h"

#include <algorithm>
#include <utility>

#include "analyzer/advice/patterns.h"
#include "analyzer/advice/rule_limits.h"
#include "analyzer/base/error.h"
#include "analyzer/base/optional_calls.h"
#include "analyzer/base/progress.h"
#include "analyzer/base/text.h"
#include "analyzer/compare/command_workload.h"
#include "analyzer/compare/live_workload.h"
#include "analyzer/compare/race.h"
#include "analyzer/run/process/preload.h"
#include "analyzer/run/process/standard_input.h"

namespace readshim {
namespace {

// A load that reads at random does not warm its files by running once.
bool was_partly_cold(const Summary& run) {
  return run.device_bytes >
         run.totals.direct_bytes + std::max<uint64_t>(4 << 20, run.totals.read_bytes / 100);
}

class Experiment {
 public:
  Experiment(const Plan& plan, const ExperimentHooks& hooks)
      : plan_(plan), hooks_(hooks), workload_(make_workload()), referee_(plan, *workload_) {
    result_.plan = plan;
    result_.library = library_path(plan.service.user);
    result_.safe_calls = safe_calls_setting();
    result_.kernel = kernel_release();
    result_.host = host_name();
    result_.date = std::time(nullptr);
    for (const ArmPlan& arm : plan.arms) add_arm(arm);
  }

  Comparison run() {
    try {
      const double seconds_left = measure();
      progress_.show("finishing");
      workload_->finish(seconds_left);
    } catch (const Interrupted& interrupted) {
      result_.interrupted_by = interrupted.signal;
      finish_after_interrupt();
    } catch (const Error& error) {
      if (baseline().samples.size() < 2 || plan_.is_live()) throw;
      result_.cut_short_by = error.what();
    }
    result_.cache = files_.report();
    result_.side_effects = workload_->side_effects();
    result_.ignored_piped_input = !plan_.input.is_given() && StandardInput::has_waiting_data();
    result_.settle();
    return std::move(result_);
  }

 private:
  Arm& baseline() { return result_.arms[0]; }
  void add_arm(const ArmPlan& plan) { static_cast<ArmPlan&>(result_.arms.emplace_back()) = plan; }

  std::unique_ptr<Workload> make_workload() {
    const Say say = [this](const std::string& text) { this->say(text); };
    if (hooks_.make_workload) return hooks_.make_workload(files_, say);
    if (plan_.is_live()) return std::make_unique<LiveWorkload>(plan_, files_, say);
    return std::make_unique<CommandWorkload>(plan_, files_, say);
  }

  void say(const std::string& text) {
    progress_.clear();
    fmt::print(stderr, "readshim: {}\n", text);
  }

  // A live result stands only once the server's trace has been looked through for harm.
  void finish_after_interrupt() {
    if (!plan_.is_live() || baseline().samples.empty()) return;
    result_.drop_last_rounds();
    workload_->finish(0);
  }

  // Returns what is left of the budget.
  double measure() {
    Race race(plan_, referee_, result_, [&](const std::string& status) { progress_.show(status); });
    try {
      progress_.show(plan_.service.is_server() ? "starting the server" : "running the untouched program");
      referee_.run_reference(baseline());
      choose_arms(profile_baseline());
      for (Arm& arm : std::span(result_.arms).subspan(1))
        arm.is_command ? profile_command(arm) : profile_arm(arm);
      tell_of_refusals();
      race.run();
    } catch (const WorkloadEnded&) {
      result_.drop_last_rounds();
      if (baseline().samples.empty()) fail_for_short_load();
    }
    return race.seconds_left();
  }

  [[noreturn]] void fail_for_short_load() const {
    // Each arm's profile takes three slices or more, and some rounds are dropped at both ends.
    const auto slices = static_cast<double>((plan_.arms.size() + 1) * (3 + plan_.warmup + 2 + 10));
    fail(
        "--load ended before a round could be timed. --live runs it only once, so make it last {:.0f} s or "
        "more, or shorten --slice",
        std::ceil(1 + slices * plan_.slice_seconds.value_or(0)));
  }

  // Its timed runs have no shim. This one only finds its files, so that their cache state is set too.
  void profile_command(Arm& arm) {
    progress_.show("profiling " + printable(arm.io));
    const RunResult run = referee_.profile_untouched(arm, abi::TouchMode::bound);
    files_.add(*run.summary);
    const Profile seen = make_profile(run);
    Profile& profile = arm.profile.emplace();
    profile.direct_bytes = seen.direct_bytes;
    // A count of pages that may be too high would make runs that were cold look as if they were not.
    if (!has(seen.touched_accuracy, Accuracy::upper)) profile.own_touched_bytes = seen.own_touched_bytes;
  }

  // As in a Bench. They may be large, so they are not kept through the race.
  struct Profiles {
    std::shared_ptr<const Summary> first;
    std::shared_ptr<const Summary> timed;
  };

  Profiles profile_baseline() {
    progress_.show("profiling");
    const RunResult run = referee_.profile_untouched(baseline(), abi::TouchMode::exact);
    Profile& profile = baseline().profile.emplace(make_profile(run));
    files_ = WorkingSet(*run.summary);
    Profiles profiles{run.summary, run.summary};
    if (plan_.reaches_device() ||
        (plan_.cache == CacheState::warm && !plan_.is_live() && was_partly_cold(*run.summary))) {
      // Only now are the files known, so only now can their reads be timed in the right cache state.
      referee_.expect_slower_runs();
      const RunResult second = referee_.profile_untouched(baseline(), abi::TouchMode::off);
      profiles.timed = second.summary;
      Profile timed = make_profile(second);
      profile.wall_seconds = timed.wall_seconds;
      profile.latency_ns = timed.latency_ns;
      profile.read_seconds = std::move(timed.read_seconds);
      // A benchmark that runs for a fixed time gets less far from cold.
      if (plan_.has_metric() && plan_.reaches_device()) profile.own_touched_bytes = timed.own_touched_bytes;
    }
    return profiles;
  }

  void choose_arms(const Profiles& profiles) {
    std::vector<ArmPlan> arms;
    if (hooks_.choose_arms) {
      arms = hooks_.choose_arms({profiles.first, profiles.timed, baseline(), referee_,
                                 [this](Arm& arm) { profile_arm(arm); },
                                 [this](const std::string& text) { progress_.show(text); },
                                 [this](const std::string& text) { say(text); }});
    } else if (plan_.arms.empty()) {
      arms = default_arms(plan_, *profiles.first);
    }
    for (const ArmPlan& arm : arms) add_arm(arm);
  }

  void profile_arm(Arm& arm) {
    progress_.show("profiling " + printable(arm.io));
    RunResult run = referee_.run(arm, baseline(), abi::TouchMode::off);
    if (!run.succeeded() && !result_.is_ruled_out(arm))
      run = referee_.run(arm, baseline(), abi::TouchMode::off);
    const std::optional<Profile>& base = baseline().profile;
    arm.profile = make_profile(run, base ? &*base : nullptr);
    const std::string& written = arm.profile->modified_input;
    if (written.empty() || !plan_.prepare.empty() || plan_.is_live() ||
        std::exchange(warned_of_writes_, true))
      return;
    say(fmt::format(
        "the program writes to {}, and will be run many times; Ctrl-C stops, and --prepare can restore it",
        printable(written)));
  }

  // Now, and not only in the result, so that nobody waits for a race that lacks the arm they came for.
  void tell_of_refusals() {
    std::vector<std::string> lines;
    std::vector<std::string> policies;
    std::vector<std::string> commands;
    for (const Arm& arm : std::span(result_.arms).subspan(1)) {
      const Effect effect = arm.profile.value_or(Profile{}).effect;
      const bool lacks_assurance = !arm.is_applied() && !result_.is_ruled_out(arm) && effect.instead &&
                                   arm.policy &&
                                   !arm.policy->assurances().include(effect.instead->assurances());
      if (lacks_assurance) {
        lines.push_back(
            fmt::format("{} will not be timed: {}.", shorten(printable(arm.io), 200), effect.why_not));
        policies.push_back(effect.instead->text());
      } else if (arm.is_applied() && !result_.is_ruled_out(arm) && !(arm.is_command && plan_.is_replay())) {
        (arm.is_command ? commands : policies).push_back(arm.io);
      }
    }
    for (const std::string& line : lines)
      say(&line == &lines.back() ? with_next_step(line, command_for(plan_, policies, commands)) : line);
  }

  const Plan& plan_;
  const ExperimentHooks& hooks_;
  Progress progress_{0};
  WorkingSet files_;
  std::unique_ptr<Workload> workload_;
  Referee referee_;
  Comparison result_;
  bool warned_of_writes_ = false;
};

}  // namespace

std::vector<ArmPlan> default_arms(const Plan& plan, const Summary& profile) {
  std::vector<std::string> policies = suggest_policies(profile, plan.reaches_device());
  policies.insert(policies.begin(), {"mmap", "direct"});
  std::vector<ArmPlan> arms;
  arms.reserve(policies.size());
  for (const std::string& text : policies) {
    const Policy bare = Policy::parse(text);
    const abi::Rule& rule = bare.rules()[0];
    // No arm of our choosing rests on `stable`, or keeps a copy, where the profile has seen a file change.
    const bool has_changed = find_changed_input(profile, bare) != nullptr;
    if (has_changed && (rule.chunk != 0 || rule.strategy == abi::StrategyId::preread)) continue;
    const Policy policy = bare.with(has_changed ? plan.assurances.less_stable() : plan.assurances);
    arms.push_back({policy.spelling(), policy});
  }
  return arms;
}

Comparison run_experiment(const Plan& plan, const ExperimentHooks& hooks) {
  return Experiment(plan, hooks).run();
}

}  // namespace readshim
