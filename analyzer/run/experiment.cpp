#include "analyzer/run/experiment.h"

#include <algorithm>
#include <random>

#include "analyzer/analysis/patterns.h"
#include "analyzer/base/error.h"
#include "analyzer/base/progress.h"
#include "analyzer/base/units.h"
#include "analyzer/run/preload.h"
#include "analyzer/run/profile.h"
#include "analyzer/run/trial.h"

namespace readshim {
namespace {

class Experiment {
 public:
  explicit Experiment(const Plan& plan) : plan_(plan), trial_(plan), random_(plan.seed) {
    result_.plan = plan;
    result_.library = library_path();
    result_.kernel = kernel_release();
    result_.arms.emplace_back().io = "baseline";
    for (const ArmPlan& arm : plan.arms) add_arm(arm);
  }

  Comparison run() {
    try {
      profile_baseline();
      for (Arm& arm : std::span(result_.arms).subspan(1)) profile_arm(arm);
      time_rounds();
    } catch (const Interrupted& interrupted) {
      result_.interrupted_by = interrupted.signal;
    }
    result_.cache = files_.report();
    result_.conclude();
    return std::move(result_);
  }

 private:
  Arm& baseline() { return result_.arms[0]; }

  void add_arm(const ArmPlan& plan) {
    Arm& arm = result_.arms.emplace_back();
    static_cast<ArmPlan&>(arm) = plan;
    arm.policy = checked_policy(plan.io);
    arm.is_control = is_control_policy(arm.policy);
  }

  // Runs an arm once, and holds its output against the first run of the untouched program.
  TrialResult run_checked(Arm& arm, std::optional<abi::TouchMode> touch = {}) {
    TrialResult run = trial_.run(arm.policy, files_, touch);
    const int status = run.usage.exit_status;
    if (arm.is_baseline() && status != 0) {
      fail("the untouched program exited with {}; make it succeed, then compare{}", status, run.error_text);
    }
    if (!plan_.metric.empty() && status == 0 && run.metric.value_or(0) <= 0 && !touch) {
      fail("--metric '{}' found {} in the output of '{}'; it needs a positive number, as in 'p95: ([0-9.]+)'",
           printable(plan_.metric), run.metric ? units::number(*run.metric) : "no number", printable(arm.io));
    }
    if (!reference_) reference_ = run.digest;
    if (status != 0) {
      arm.odd_exit_status = status;
      arm.failure_text = run.error_text;
    } else if (plan_.compares_output() && run.digest != reference_) {
      arm.output_differed = true;
      if (arm.is_baseline()) result_.baseline_differs_from_itself = true;
    }
    return run;
  }

  // An arm is blamed for different output only if the untouched program still gives the same.
  void confirm_difference(const Arm& arm) {
    constexpr int kTries = 2;
    for (int i = 0; i < kTries && arm.output_differed && !result_.baseline_differs_from_itself; ++i)
      run_checked(baseline());
  }

  void profile_baseline() {
    progress_.show("running the untouched program");
    run_checked(baseline());
    progress_.show("profiling");
    const TrialResult run = trial_.run("native", files_, abi::TouchMode::exact);
    const Summary& summary = run.summary.value();
    baseline().profile = make_profile(summary);
    files_ = WorkingSet(summary);
    if (plan_.cache == CacheState::cold) {
      // Only now can the files be evicted, so only now can cold reads be timed.
      Profile cold = make_profile(trial_.run("native", files_, abi::TouchMode::off).summary.value());
      baseline().profile->latency_ns = cold.latency_ns;
      baseline().profile->read_seconds = std::move(cold.read_seconds);
    }
    if (!plan_.arms.empty()) return;
    add_arm({"mmap", ""});
    add_arm({"direct", ""});
    for (const std::string& policy : suggest_policies(summary, plan_.cache == CacheState::cold))
      add_arm({policy, ""});
  }

  void profile_arm(Arm& arm) {
    progress_.show("profiling " + printable(arm.io));
    const TrialResult run = run_checked(arm, abi::TouchMode::off);
    arm.profile = make_profile(run.summary.value());
    if (result_.modified_files.empty() && !run.modified_files.empty()) {
      result_.modified_files = run.modified_files;
      progress_.clear();
      if (plan_.prepare.empty()) {
        fmt::print(stderr,
                   "readshim: the program writes to {}, and will be run many times; Ctrl-C stops, and "
                   "--prepare can restore it\n",
                   printable(run.modified_files[0]));
      }
    }
    confirm_difference(arm);
  }

  std::vector<Arm*> arms_in_play() {
    std::vector<Arm*> arms;
    for (Arm& arm : result_.arms) {
      if (arm.is_baseline() || (arm.is_applied() && !arm.stopped_early && !result_.changed_output(arm)))
        arms.push_back(&arm);
    }
    return arms;
  }

  void run_round(std::vector<Arm*> arms, std::optional<size_t> round, const std::string& status) {
    std::ranges::shuffle(arms, random_);
    for (Arm* arm : arms) {
      progress_.show(status + printable(arm->io));
      const TrialResult run = run_checked(*arm);
      if (round) arm->samples.push_back({*round, timed_runs_++, run.usage, run.metric});
      confirm_difference(*arm);
    }
  }

  // Stops the arms that have clearly lost, or all of them once every answer is sharp.
  void take_early_look(size_t rounds) {
    std::vector<Arm*> settled;
    bool all_settled = true;
    for (Arm* arm : arms_in_play()) {
      const auto speedup = estimate_speedup(result_.ratios(*arm), result_.judged_arms(), Look::early);
      if (arm->is_baseline() || !speedup) continue;
      if (!arm->is_control && has_clearly_lost(*speedup)) {
        arm->stopped_early = true;
      } else if (is_settled(*speedup, rounds)) {
        settled.push_back(arm);
      } else {
        all_settled = false;
      }
    }
    for (Arm* arm : settled) arm->stopped_early = all_settled;
  }

  double round_seconds(const std::vector<Arm*>& arms, double overhead_each) const {
    double seconds = 0;
    for (const Arm* arm : arms) seconds += arm->wall_seconds().value_or(Spread{}).mean + overhead_each;
    return seconds;
  }

  void time_rounds() {
    constexpr double kDefaultBudget = 60;
    const double budget = plan_.budget_seconds.value_or(plan_.runs ? INFINITY : kDefaultBudget);
    const size_t most_rounds = plan_.runs.value_or(kMostRounds);
    const Stopwatch spent;
    for (size_t i = 0; i < plan_.warmup && arms_in_play().size() > 1; ++i)
      run_round(arms_in_play(), {}, "warming up: ");
    const Stopwatch timing;
    for (size_t round = 0; round < most_rounds; ++round) {
      const std::vector<Arm*> arms = arms_in_play();
      double measured = 0;
      for (const Arm& arm : result_.arms)
        measured += arm.wall_seconds().value_or(Spread{}).mean * static_cast<double>(arm.samples.size());
      const double next = round_seconds(arms, units::ratio(timing.seconds() - measured, timed_runs_));
      if (round > 0 && (arms.size() == 1 || spent.seconds() + next > budget)) return;
      const double left = std::min(budget - spent.seconds(), next * static_cast<double>(most_rounds - round));
      run_round(arms, round,
                round == 0 ? "round 1: "
                           : fmt::format("round {}, at most {:.0f} s left: ", round + 1, std::ceil(left)));
      if (!plan_.runs && is_early_look(round + 1)) take_early_look(round + 1);
    }
  }

  const Plan& plan_;
  Trial trial_;
  std::mt19937_64 random_;
  Comparison result_;
  WorkingSet files_;
  Progress progress_{0};
  std::optional<uint64_t> reference_;
  size_t timed_runs_ = 0;
};

}  // namespace

Comparison run_experiment(const Plan& plan) { return Experiment(plan).run(); }

}  // namespace readshim
