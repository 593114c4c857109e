#include "analyzer/tune/tuning.h"

#include <algorithm>

#include "analyzer/base/file.h"
#include "analyzer/base/text.h"
#include "analyzer/base/units.h"

namespace readshim {
namespace {

// A slow program gets more, since a verdict takes a number of runs and not an amount of time.
double budget_for(const Plan& plan, double seconds_for_a_run) {
  if (plan.budget_seconds) return *plan.budget_seconds;
  return plan.runs ? INFINITY : std::clamp(80 * seconds_for_a_run, 60.0, 600.0);
}

}  // namespace

Findings refusals_of(const Plan& plan, const Search& search) {
  Findings refusals;
  Plan next = plan;
  const auto add = [&](const std::string& what, Assurances lacking) {
    next.assurances |= lacking;
    const FindingId id = lacking.include(kStable)    ? FindingId::needs_stable
                         : lacking.include(kNoRaces) ? FindingId::needs_no_races
                                                     : FindingId::needs_libc_only;
    refusals.add(id, "{} It needs your word that {}.", what, lacking.meaning());
  };
  for (const Target& target : search.targets()) {
    Assurances said;
    for (const Policy& rule : target.lacking_assurances) {
      const Assurances lacking = rule.assurances().beyond(plan.assurances);
      if (said.include(lacking)) continue;
      said |= lacking;
      add(fmt::format("{} was not tried on {}.", rule.text(), excerpt(target.glob)), lacking);
    }
  }
  for (const Trial& trial : search.trials()) {
    if (!next.assurances.include(trial.lacking))
      add(excerpt(trial.io) + " could not be applied.", trial.lacking);
  }
  for (Finding& refusal : refusals) refusal.command = tune_command_for(next);
  return refusals;
}

Tuning run_tuning(const Plan& plan) {
  Tuning tuning;
  Plan confirming = plan;
  const auto search = [&](const Bench& bench) {
    tuning.profile = bench.profile;
    tuning.timed_profile = bench.timed_profile;
    const double budget = tuning.budget_seconds = budget_for(plan, bench.referee.seconds_for_a_run());
    const double start = bench.referee.seconds_spent();
    Search& searching = tuning.search.emplace(plan, find_targets(*bench.profile, *bench.timed_profile, plan),
                                              current_folder(), plan.data.takes_all());
    const Findings refusals = refusals_of(plan, searching);
    for (const Finding& refusal : refusals)
      bench.say(with_next_step(refusal.message, &refusal == &refusals.back() ? refusal.command : ""));
    if (!searching.targets().empty()) {
      bench.say(
          fmt::format("searching for {} of files{}", units::count(searching.targets().size(), "group"),
                      std::isinf(budget) ? "" : fmt::format("; this takes up to about {:.0f} s", budget)));
    }
    std::vector<ArmPlan> finalists = searching.run(bench, budget / 2);
    // The confirmation is the proof, so it keeps its half even if the search ran over.
    confirming.budget_seconds = std::max(budget / 2, budget - (bench.referee.seconds_spent() - start));
    if (!finalists.empty()) bench.say(fmt::format("confirming {} on fresh runs", printable(finalists[0].io)));
    if (!plan.slice_seconds && std::ranges::any_of(searching.targets(), &Target::may_gain_by_prefetch) &&
        std::ranges::none_of(plan.arms, &ArmPlan::is_prefetch))
      finalists.insert(finalists.begin(), ArmPlan(ArmPlan::Kind::prefetch, "prefetch"))->why_tried =
          "the program waits for the device, one request at a time";
    return finalists;
  };
  Comparison& confirmation = tuning.confirmation = run_experiment(confirming, {.choose_arms = search});
  confirmation.chosen = tuning.was_cut_short() ? 0 : choose_winner(confirmation, plan);
  return tuning;
}

std::optional<ArmPlan> Tuning::answer() const {
  if (const Arm* winner = confirmation.winner()) return *winner;
  std::optional<ArmPlan> best = search && was_cut_short() ? search->best_so_far() : std::nullopt;
  const auto has_failed = [&](const Arm& arm) {
    return best && arm.io == best->io && (confirmation.is_ruled_out(arm) || arm.verdict == Verdict::slower);
  };
  return std::ranges::any_of(confirmation.arms, has_failed) ? std::nullopt : best;
}

bool Tuning::meets_gate() const {
  const Arm* winner = confirmation.winner();
  return winner != nullptr && std::ranges::count(confirmation.below_the_gate(), winner) == 0;
}

int Tuning::exit_status() const {
  if (was_cut_short()) return confirmation.exit_status();
  const auto did_harm = [](const Arm& arm) {
    return arm.verdict == Verdict::changed_output || arm.verdict == Verdict::unsafe;
  };
  if (!profile || !profile->coverage.traced ||
      (search && std::ranges::any_of(search->trials(), &Trial::did_harm)) ||
      std::ranges::any_of(confirmation.arms, did_harm))
    return 1;
  return confirmation.plan.min_speedup && !meets_gate() ? kGateNotMet : 0;
}

}  // namespace readshim
