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
  deadline_ =
      referee_.seconds_spent() + rules_.budget_seconds.value_or(rules_.runs ? INFINITY : kDefaultBudget);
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
  }
}

std::vector<Arm*> Race::arms_in_play() {
  std::vector<Arm*> arms;
  for (Arm& arm : standings_.arms) {
    if (arm.is_baseline() || (arm.is_applied() && !arm.stopped_early && !standings_.is_ruled_out(arm)))
      arms.push_back(&arm);
  }
  return arms;
}

void Race::run_round(std::optional<size_t> round, const std::string& status) {
  std::vector<Arm*> arms = arms_in_play();
  std::ranges::shuffle(arms, random_);
  for (Arm* arm : arms) {
    observer_(status + arm->label());
    const RunResult result = referee_.run(*arm, standings_.arms[0]);
    if (!round || !result.succeeded()) continue;
    arm->samples.push_back({static_cast<const Measurement&>(result), *round, timed_runs_++});
    sample_seconds_[arm] += result.cost_seconds;
  }
}

// Stops the arms that have clearly lost, or all of them once more rounds would tell nothing more.
void Race::take_early_look(size_t rounds) {
  std::vector<Arm*> settled;
  bool all_settled = true;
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
    } else if (!spans_gate && is_settled(estimate_speedup(evidence, Look::early).value_or(Speedup{}), rounds,
                                         rules_.margin)) {
      settled.push_back(arm);
    } else {
      all_settled = false;
    }
  }
  for (Arm* arm : settled) arm->stopped_early = all_settled && rules_.stops_when_settled;
}

double Race::cost_of_next_round() {
  double seconds = 0;
  for (const Arm* arm : arms_in_play()) seconds += units::ratio(sample_seconds_[arm], arm->samples.size());
  return seconds;
}

}  // namespace readshim
