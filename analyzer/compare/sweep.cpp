#include "analyzer/compare/sweep.h"

#include <algorithm>
#include <span>

#include "analyzer/compare/experiment.h"
#include "analyzer/compare/referee.h"

namespace readshim {
namespace {

bool beats(const Comparison& comparison, const Arm& leader, const std::string& rival_name) {
  const auto rival = std::ranges::find(comparison.arms, rival_name, &Arm::io);
  if (rival == comparison.arms.end()) return false;
  if (comparison.is_ruled_out(*rival) || !rival->is_applied()) return true;
  const auto ratio = estimate_speedup(comparison.evidence(leader, *rival, comparison.plan), Look::last);
  return ratio && ratio->low > 1.0;
}

}  // namespace

int Sweep::exit_status() const {
  // A failure, which is 1, counts for more than a gate that was not met.
  const auto gravity = [](int status) { return status == 1 ? kGateNotMet + 1 : status; };
  int gravest = cut_short ? kOwnFailure : too_hard.empty() ? 0 : 1;
  for (const Comparison& comparison : comparisons)
    gravest = std::ranges::max(gravest, comparison.exit_status(), {}, gravity);
  return gravest;
}

Sweep run_sweep(const Condition& condition, std::vector<Plan> plans) {
  std::ranges::sort(plans, std::greater(), [&](const Plan& plan) { return condition.ease(plan.conditions); });
  Sweep sweep{&condition};
  for (Plan& plan : plans) {
    plan.races = plans.size();
    plan.sweep = map_to(plans, &Plan::conditions);
    if (plan.budget_seconds) *plan.budget_seconds /= static_cast<double>(plans.size());
    // The arms that the first profile suggested serve for all.
    if (plan.arms.empty() && !sweep.comparisons.empty())
      plan.arms.assign(sweep.comparisons[0].arms.begin() + 1, sweep.comparisons[0].arms.end());
    try {
      sweep.comparisons.insert(sweep.comparisons.begin(), run_experiment(plan));
    } catch (const BaselineKilled& killed) {
      if (sweep.comparisons.empty()) throw;
      sweep.too_hard.insert(sweep.too_hard.begin(), {plan.conditions, {killed.what_happened}});
    } catch (const Error& error) {
      if (sweep.comparisons.empty()) throw;
      sweep.cut_short = {plan.conditions, error.cause};
      break;
    }
    if (sweep.comparisons[0].was_cut_short()) break;
  }
  return sweep;
}

const Arm* leader_of(const Comparison& comparison) {
  if (const Arm* winner = comparison.winner()) return winner;
  const bool is_open = std::ranges::any_of(std::span(comparison.arms).subspan(1), [](const Arm& arm) {
    return !arm.is_control() && (arm.verdict == Verdict::inconclusive || arm.verdict == Verdict::faster);
  });
  return is_open || comparison.baseline().samples.empty() ? nullptr : &comparison.baseline();
}

std::vector<LeadChange> lead_changes(const Sweep& sweep) {
  std::vector<LeadChange> changes;
  const Comparison* below = nullptr;
  for (const Comparison& above : sweep.comparisons) {
    const Arm* now = leader_of(above);
    if (now == nullptr) continue;
    if (const Arm* before = below != nullptr ? leader_of(*below) : nullptr;
        before != nullptr && before->io != now->io)
      changes.push_back({below, &above, beats(*below, *before, now->io) && beats(above, *now, before->io)});
    below = &above;
  }
  return changes;
}

}  // namespace readshim
