#include "analyzer/compare/race.h"

#include <fmt/format.h>

#include <algorithm>

#include "analyzer/base/text.h"
#include "analyzer/base/units.h"

namespace readshim {

Race::Race(const RaceRules& rules, Referee& referee, Standings& standings, Observer observer)
    : rules_(rules),
      referee_(referee),
      standings_(standings),
      observer_(std::move(observer)),
      random_(rules.seed) {}

void Race::run(const std::function<void(size_t)>& look) {
  constexpr double kDefaultBudget = 60;
  const double budget = rules_.budget_seconds.value_or(rules_.runs ? INFINITY : kDefaultBudget);
  deadline_ = referee_.seconds_spent() + budget;
  const size_t most_rounds = rules_.runs.value_or(kMostRounds);
  for (size_t i = 0; i < rules_.warmup && arms_in_play().size() > 1; ++i) run_round({}, "warming up: ");
  for (size_t round = 0; round == 0 || (round < most_rounds && arms_in_play().size() > 1); ++round) {
    const double cost = cost_of_next_round();
    if (round >= rules_.least_runs && cost > seconds_left()) return;
    const double left =
        std::ceil(std::min(std::max(seconds_left(), cost), cost * static_cast<double>(most_rounds - round)));
    run_round(round,
              round == 0 ? "round 1: " : fmt::format("round {}, at most {:.0f} s left: ", round + 1, left));
    if (look) {
      look(round + 1);
    } else if (!rules_.runs && is_early_look(round + 1)) {
      take_early_look(round + 1);
    }
    if (round + 1 >= rules_.least_runs) rest_slow_losers(budget / 2);
  }
}

std::vector<Arm*> Race::arms_in_play() {
  std::vector<Arm*> arms;
  for (Arm& arm : standings_.arms) {
    if (arm.is_baseline() ||
        (arm.is_applied() && !arm.stopped_early && !resting_.contains(&arm) && !standings_.is_ruled_out(arm)))
      arms.push_back(&arm);
  }
  return arms;
}

void Race::run_round(std::optional<size_t> round, const std::string& status) {
  std::vector<Arm*> arms = arms_in_play();
  std::ranges::shuffle(arms, random_);
  for (Arm* arm : arms) {
    observer_(status + arm->label());
    RunResult result = referee_.run(*arm, standings_.arms[0]);
    if (result.succeeded() && arm->may_be_cut_short && !result.was_cut_short) {
      // It is not hopeless after all. This run does not count either, since watching the clock slowed it.
      arm->may_be_cut_short = false;
      arm->samples.clear();
      sample_seconds_[arm] = 0;
      if (profile_in_full) profile_in_full(*arm);
      if (!arm->is_applied() || standings_.is_ruled_out(*arm)) continue;
      result = referee_.run(*arm, standings_.arms[0]);
    }
    if (!round || !result.succeeded()) continue;
    arm->samples.push_back({static_cast<const Measurement&>(result), *round, timed_runs_++});
    sample_seconds_[arm] += result.cost_seconds;
  }
}

// Stops the arms that have clearly lost, or all of them once more rounds would tell nothing more.
void Race::take_early_look(size_t rounds) {
  // Whoever gives a budget wants it spent on a sharp answer.
  const bool is_in_a_hurry = !rules_.budget_seconds;
  double surest_gain = 0;  // among the arms that are settled
  std::vector<Speedup> unsettled;
  bool must_go_on = false;
  for (Arm* arm : arms_in_play()) {
    if (arm->is_baseline()) continue;
    Evidence evidence = standings_.evidence(*arm, standings_.baseline(), rules_);
    const Speedup speedup = estimate_speedup(evidence, Look::early).value_or(Speedup{});
    // The part of the interval that comes from a metric's rounding never shrinks, so it is not waited for.
    evidence.rounding = 0;
    // An early interval is wide, and stopping on it must not be what fails the gate.
    const double least = rules_.min_speedup.value_or(0);
    const bool spans_gate =
        !arm->is_control() && speedup.low.value_or(0) < least && speedup.high.value_or(INFINITY) >= least;
    if (!spans_gate && !arm->is_control() && has_clearly_lost(speedup)) {
      arm->stopped_early = true;
      arm->lost_at = speedup;
    } else if (!spans_gate && (is_settled(estimate_speedup(evidence, Look::early).value_or(Speedup{}), rounds,
                                          rules_.margin) ||
                               (is_in_a_hurry && is_enough_to_act_on(speedup, rounds, rules_.margin)))) {
      surest_gain = std::max(surest_gain, speedup.low.value_or(0));
    } else {
      unsettled.push_back(speedup);
      must_go_on = must_go_on || spans_gate || !is_in_a_hurry;
    }
  }
  // An arm that cannot be the winner is not worth waiting for.
  const auto may_win = [&](const Speedup& speedup) {
    return surest_gain <= 1 || speedup.high.value_or(INFINITY) >= surest_gain;
  };
  if (must_go_on || std::ranges::any_of(unsettled, may_win) || !rules_.stops_when_settled) return;
  resting_.clear();
  for (Arm* arm : arms_in_play()) arm->stopped_early = !arm->is_baseline();
}

double Race::cost_of_a_run(const Arm& arm) { return units::ratio(sample_seconds_[&arm], arm.samples.size()); }

// Arms that are behind, and take over twice as long as the baseline, share `allowance` while there are others
// that they would starve.
void Race::rest_slow_losers(double allowance) {
  const Arm& baseline = standings_.baseline();
  const auto is_slow = [&](const Arm* arm) {
    return cost_of_a_run(*arm) > 2 * cost_of_a_run(baseline) &&
           estimate_speedup(standings_.evidence(*arm, baseline, rules_), Look::last)
                   .value_or(Speedup{})
                   .estimate < 1;
  };
  resting_.clear();
  std::vector<Arm*> slow = arms_in_play();
  const size_t others = std::erase_if(slow, std::not_fn(is_slow));
  if (others < 2) return;  // the baseline alone
  double spent = 0;
  for (const Arm& arm : standings_.arms) spent += is_slow(&arm) ? sample_seconds_[&arm] : 0;
  // A run's length is not known until it is over, so what they took beyond that is given back.
  const double overdrawn = std::max(0.0, spent - allowance);
  if (overdrawn > given_back_) deadline_ += overdrawn - given_back_;
  given_back_ = std::max(given_back_, overdrawn);
  std::ranges::sort(slow, {}, [&](const Arm* arm) { return cost_of_a_run(*arm); });
  for (const Arm* arm : slow) {
    spent += cost_of_a_run(*arm);
    if (spent > allowance) resting_.insert(arm);
  }
}

double Race::cost_of_next_round() {
  double seconds = 0;
  for (const Arm* arm : arms_in_play()) seconds += cost_of_a_run(*arm);
  return seconds;
}

}  // namespace readshim
