#pragma once

#include <random>

#include "analyzer/compare/referee.h"
#include "analyzer/compare/standings.h"

namespace readshim {

// Schedules the timed rounds. It has no clock and starts no process: all that it learns, time included, comes
// from the workload through the referee.
class Race {
 public:
  // Is told what is about to run.
  using Observer = std::function<void(const std::string& status)>;

  Race(const RaceRules& rules, Referee& referee, Standings& standings, Observer observer);

  // Adds samples until the runs or the budget are spent, or every answer is sharp. If this throws, the
  // standings hold what was measured until then.
  // `look` is given the number of rounds after each, and takes an arm out by setting its `stopped_early`. By
  // default only the evidence that a verdict needs does that.
  void run(const std::function<void(size_t rounds)>& look = {});
  double seconds_left() const { return deadline_ - referee_.seconds_spent(); }

  // For an arm whose profile was cut short, and which turns out to be worth timing in full. Harm may show
  // late.
  std::function<void(Arm&)> profile_in_full;

 private:
  std::vector<Arm*> arms_in_play();
  void run_round(std::optional<size_t> round, const std::string& status);
  void take_early_look(size_t rounds);
  void rest_slow_losers(double allowance);
  double cost_of_a_run(const Arm& arm);
  double cost_of_next_round();

  const RaceRules& rules_;
  Referee& referee_;
  Standings& standings_;
  Observer observer_;
  std::mt19937_64 random_;
  std::map<const Arm*, double> sample_seconds_;  // what each arm's samples cost in all
  std::set<const Arm*> resting_;                 // since they have had their share of the budget
  double given_back_ = 0;
  size_t timed_runs_ = 0;
  double deadline_ = INFINITY;  // in the referee's seconds
};

}  // namespace readshim
