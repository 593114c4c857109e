// Judging arms by their samples. Nothing here runs anything.
#pragma once

#include "analyzer/compare/arm.h"

namespace readshim {

// A figure of each sample. One that is not above 0 is left out.
struct Measure {
  std::function<double(const Sample&)> of;
  bool higher_is_better = false;
  std::function<double(const Sample&)> error_of = {};  // as Measurement::score_error

  static Measure of_metric(size_t index, bool higher_is_better);
  static Measure bytes_for_cpu_time();
};

struct Standings {
  std::vector<Arm> arms = std::vector<Arm>(1);  // the baseline first
  std::optional<size_t> chosen = {};  // the winner's index, if the caller has a rule of its own; 0 for none

  const Arm& baseline() const { return arms[0]; }
  // From the rounds that both ran: ratios above 1 where `arm` did better than `rival`, which may be any arm.
  Evidence evidence(const Arm& arm, const Arm& rival, const RaceRules& rules) const;
  // The same for a figure that does not rank.
  Evidence evidence(const Arm& arm, const Arm& rival, const Measure& measure) const;
  std::optional<Speedup> speedup_by(const Measure& measure, const Arm& arm) const {
    return estimate_speedup(evidence(arm, baseline(), measure), Look::last);
  }
  // Whether it failed, hung, changed the output or may have done harm, so that it is not run again.
  bool is_ruled_out(const Arm& arm) const;
  // A file that it wrote differently and the untouched program did not. Empty if there is none.
  std::string differing_file(const Arm& arm) const;
  // Sets each arm's speed-up, sameness and verdict against the baseline.
  void conclude(const RaceRules& rules, bool compared_files = false);
  // For a load that has ended: drops the round in which it did, any in which it had gone idle, and one more,
  // since its clients do not all stop at once.
  void drop_last_rounds();

  const Arm* winner() const;
  // The most that any inconclusive arm needs.
  std::optional<size_t> rounds_needed() const;
};

}  // namespace readshim
