// What is worth trying on which files, judged from a profile.
#pragma once

#include "analyzer/compare/profile.h"
#include "analyzer/tune/target.h"

namespace readshim {

// The groups that take enough of the time to matter, the costliest first. `timed` is the profile of a run
// under the plan's cache state and cap.
std::vector<Target> find_targets(const Summary& summary, const Summary& timed, const Plan& plan);

// The group of this name in another run, or null.
const Group* same_group(const Summary& run, const Group& group);

// The same rule with other options.
std::vector<Policy> variations_of(const Policy& rule, const Target& target);

}  // namespace readshim
