#pragma once

#include "analyzer/compare/comparison.h"
#include "analyzer/compare/referee.h"

namespace readshim {

// What there is to work with once the untouched program has been profiled.
struct Bench {
  std::shared_ptr<const Summary> profile;
  // Of a run in the plan's cache state and under its cap, so that its times hold. It may not count mapped
  // pages.
  std::shared_ptr<const Summary> timed_profile;
  Arm& baseline;
  Referee& referee;
  std::function<void(Arm&)> profile_arm;
  Say show;  // on a terminal, in place of the last such line
  Say say;
};

struct ExperimentHooks {
  // By default, the plan's command or server.
  std::function<std::unique_ptr<Workload>(WorkingSet& files, const Say& say)> make_workload = {};
  // Gives the arms that follow the plan's own. It may run some, and change the plan's budget.
  std::function<std::vector<ArmPlan>(const Bench& bench)> choose_arms = {};
};

// The arms for a plan that has none. Without a profile they are those that suit any program.
std::vector<ArmPlan> default_arms(const Plan& plan, const Bench* bench);

// Profiles every arm, then races them. After Ctrl-C, or an error once timing has begun, returns what was
// measured.
Comparison run_experiment(const Plan& plan, const ExperimentHooks& hooks = {});

}  // namespace readshim
