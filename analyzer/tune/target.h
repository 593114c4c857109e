// A group of files for which `tune` looks for a rule, and the policies that can be made of such rules.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "analyzer/advice/fix.h"
#include "analyzer/analysis/summary/summary.h"
#include "analyzer/compare/plan.h"

namespace readshim {

inline bool is_switchable(const Policy& policy) {
  return std::ranges::all_of(policy.rules(), abi::suits_standby);
}

struct Target {
  uint32_t group = 0;  // a Group::id
  std::string glob = {};
  // The globs of other groups that `glob` matches too, and that a rule for this one must leave alone.
  std::vector<std::string> neighbours = {};
  double seconds = 0;  // that one run spends on its files
  // Each is one rule with no glob. The likeliest first.
  std::vector<Policy> candidates = {};
  bool must_be_switchable = false;              // under --live
  std::vector<Policy> lacking_assurances = {};  // not tried
  bool is_mapped = false;                       // by the program, and not read by calls
  bool is_short_of_memory = false;
  bool may_gain_by_prefetch = false;
};

// The groups that take enough of the time to matter, the costliest first. `timed` is the profile of a run
// under the plan's conditions.
std::vector<Target> find_targets(const Summary& summary, const Summary& timed, const Plan& plan);

// For each target, a rule with no glob, or nothing to leave its files alone.
using Choice = std::vector<std::optional<Policy>>;

// The narrower of two globs comes first. `native` if nothing is chosen.
Policy policy_of(const std::vector<Target>& targets, const Choice& choice);

// Of the rule that asks the most of a program.
Effort effort_of(const Policy& policy);
// Whether it has a rule for every file, those that were never tried included.
bool takes_all_files(const Policy& policy);
// Whether `a` keeps to named files where `b` does not; or else is a smaller change; or has fewer rules, or
// less text.
bool is_simpler(const Policy& a, const Policy& b);

// How a policy did in a race.
struct Showing {
  const Policy& policy;
  double speedup;
};
// Whether a simpler policy may stand in for the best one. It must not be measurably worse, and since noise
// hides much, it must not even seem much worse. `ratio` is its speed against that of the best.
bool may_stand_in(const Policy& simpler, const Showing& best, double ratio, bool is_measurably_worse);

}  // namespace readshim
