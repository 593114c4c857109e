// One comparison for each of several values of a condition, such as the cap on memory.
#pragma once

#include <vector>

#include "analyzer/compare/comparison.h"

namespace readshim {

struct Sweep {
  struct Mishap {
    Conditions conditions;
    Failure failure;
  };

  const Condition* condition;
  std::vector<Comparison> comparisons = {};  // the hardest first
  std::vector<Mishap> too_hard = {};         // under which the untouched program was killed
  std::optional<Mishap> cut_short = {};      // the error after which no harder value was tried

  // Whether every value was tried.
  bool is_whole() const { return comparisons.size() + too_hard.size() == comparisons[0].plan.races; }
  int exit_status() const;
};

// The plans differ in this condition. Throws Error if none gave a comparison.
Sweep run_sweep(const Condition& condition, std::vector<Plan> plans);

// The winner; or the baseline, if every arm is known not to beat it; or null.
const Arm* leader_of(const Comparison& comparison);

struct LeadChange {
  const Comparison* below;
  const Comparison* above;
  bool is_clear;  // each leader measurably beats the other under its own conditions
};
std::vector<LeadChange> lead_changes(const Sweep& sweep);

}  // namespace readshim
