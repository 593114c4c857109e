#include "analyzer/tune/search.h"

#include <algorithm>
#include <utility>

#include "analyzer/advice/advisor.h"

namespace readshim {
namespace {

size_t count_rules(const Choice& choice) {
  return static_cast<size_t>(
      std::ranges::count_if(choice, [](const auto& rule) { return rule.has_value(); }));
}

Trial trial_of(const Heat& heat, const Arm& arm, bool has_targets) {
  Trial trial{heat.stage(), arm.io, has_targets ? std::optional(heat.contest_of(arm)) : std::nullopt,
              arm.samples.size()};
  using enum Trial::Outcome;
  if (heat.is_ruled_out(arm) || !arm.is_applied()) {
    trial.outcome = ruled_out;
    trial.verdict = arm.verdict;
  }
  if (heat.is_ruled_out(arm)) {
    trial.reason = arm.record.last_failure.what;
    if (arm.verdict == Verdict::unsafe) trial.reason = arm.record.harm[0].message;
    if (const std::string file = heat.differing_file(arm); !file.empty() && trial.reason.empty())
      trial.reason = "wrote something else to " + printable(file);
  } else if (!arm.is_applied()) {
    const Effect effect = arm.profile.value_or(Profile{}).effect;
    trial.reason = effect.why_not;
    trial.lacking =
        effect.instead.value_or(Policy()).assurances().beyond(arm.policy.value_or(Policy()).assurances());
  } else if (!arm.samples.empty()) {
    trial.speedup = std::exp(heat.gain(arm));
    trial.outcome = &arm == heat.leader(heat.contest_of(arm)) ? kept : dropped;
  }
  return trial;
}

}  // namespace

Search::Search(const RaceRules& rules, std::vector<Target> targets, std::string folder, bool may_take_all)
    : rules_(rules),
      targets_(std::move(targets)),
      folder_(std::move(folder)),
      leaders_(targets_.size()),
      modest_(leaders_),
      may_take_all_(may_take_all) {}

Search::Contender& Search::contender_for(const Choice& choice, const Policy& policy) {
  const auto [found, is_new] = contenders_.try_emplace(policy.text());
  if (is_new) {
    found->second.arm = Arm({policy.text(), policy.anchored_at(folder_)});
    found->second.choice = choice;
  }
  return found->second;
}

Search::Contender& Search::contender_for(size_t target, const Policy& rule) {
  Choice choice(targets_.size());
  choice[target] = rule;
  return contender_for(choice);
}

void Search::enter(Heat& heat, const Bench& bench, Contender& contender, size_t contest) {
  if (std::ranges::count(heat.arms, contender.arm.io, &Arm::io) > 0) return;
  if (contender.arm.record.successes + contender.arm.record.failures == 0) bench.profile_arm(contender.arm);
  heat.enter(contender.arm, contest);
}

void Search::run_heat(Heat& heat, double deadline, const std::function<void()>& take_result) {
  const auto finish = [&] {
    heat.finish();
    for (const Arm& arm : std::span(heat.arms).subspan(1)) {
      trials_.push_back(trial_of(heat, arm, heat.contest_of(arm) < targets_.size()));
      contenders_.at(arm.io).arm.record = arm.record;
    }
    take_result();
  };
  try {
    heat.run(deadline);
  } catch (...) {
    finish();
    throw;
  }
  finish();
}

void Search::take_leaders(const Heat& heat) {
  for (size_t i = 0; i < targets_.size(); ++i) {
    if (const Arm* leader = heat.leader(i)) leaders_[i] = choice_of(leader->io)[i];
  }
  if (count_rules(leaders_) > 0) pick_ = contender_for(leaders_).arm.io;
}

void Search::race_strategies(const Bench& bench, double deadline) {
  // Each arm takes a profile too.
  const double room = (deadline - bench.referee.seconds_spent()) /
                      ((kLeastRoundsOfAHeat + 1) * bench.referee.seconds_for_a_run());
  Heat heat(rules_, bench, Stage::strategies);
  by_promise(targets_, &Target::candidates, [&](size_t target, const Policy& rule) {
    Contender& contender = contender_for(target, rule);
    if (static_cast<double>(heat.arms.size()) <= std::max(room, 4.0)) {
      enter(heat, bench, contender, target);
    } else {
      trials_.push_back({Stage::strategies, contender.arm.io, target});
    }
  });
  run_heat(heat, deadline, [&] {
    take_leaders(heat);
    for (size_t i = 0; i < targets_.size(); ++i) {
      if (const Arm* rival = heat.modest_rival(i)) modest_[i] = choice_of(rival->io)[i];
    }
  });
}

void Search::race_options(const Bench& bench, double deadline) {
  Heat heat(rules_, bench, Stage::options);
  for (size_t i = 0; i < targets_.size(); ++i) {
    const std::optional<Policy>& leader = leaders_[i];
    std::vector<Policy> variations =
        leader ? variations_of(*leader, targets_[i].is_short_of_memory) : std::vector<Policy>();
    if (targets_[i].must_be_switchable) std::erase_if(variations, std::not_fn(is_switchable));
    const auto arms = static_cast<double>(heat.arms.size() + variations.size() + 1);
    if (!leader || variations.empty() ||
        bench.referee.seconds_spent() + kLeastRoundsOfAHeat * arms * bench.referee.seconds_for_a_run() >
            deadline)
      continue;
    enter(heat, bench, contender_for(i, *leader), i);
    for (const Policy& rule : variations) enter(heat, bench, contender_for(i, rule), i);
  }
  run_heat(heat, deadline, [&] { take_leaders(heat); });
}

// The leaders' rules, then those that did best beside them, each for every file that it may have.
std::vector<Search::Contender*> Search::single_strategies() {
  constexpr size_t kMost = 3;
  std::vector<Trial> ranked = trials_;
  std::erase_if(ranked, [](const Trial& trial) { return !trial.target || !trial.speedup; });
  const auto rule_in = [&](const Trial& trial) { return choice_of(trial.io)[trial.target.value_or(0)]; };
  const auto leads = [&](const Trial& trial) { return rule_in(trial) == leaders_[trial.target.value_or(0)]; };
  std::ranges::stable_sort(ranked, std::greater(),
                           [&](const Trial& trial) { return std::pair(leads(trial), trial.speedup); });
  std::vector<Contender*> singles;
  for (const Trial& trial : ranked) {
    if (!singles.empty() && (singles.size() == kMost ||
                             (!leads(trial) && (trial.speedup < 1.0 || trial.stage != Stage::strategies))))
      continue;
    // It serves every target that it can, and is taken to help each but those where it was seen to lose.
    const Policy rule = rule_in(trial).value_or(Policy());
    const abi::StrategyId strategy = rule.rules()[0].strategy;
    Choice gaining(targets_.size());
    for (size_t i = 0; i < targets_.size(); ++i) {
      const auto loses = [&](const Trial& other) {
        return other.target == i && rule_in(other) == rule && other.speedup < 1.0 && !leads(other);
      };
      const bool can_serve =
          !abi::rewrites(strategy) || targets_[i].is_mapped == abi::replaces_mappings(strategy);
      if (i == trial.target || (can_serve && std::ranges::none_of(ranked, loses))) gaining[i] = rule;
    }
    Contender* single = may_take_all_ ? &contender_for(gaining, rule) : &contender_for(gaining);
    if (std::ranges::count(singles, single) == 0) singles.push_back(single);
  }
  return singles;
}

std::vector<Search::Contender*> Search::less_each_rule(const Choice& choice) {
  std::vector<Contender*> shorter;
  for (size_t i = 0; i < choice.size() && count_rules(choice) > 1; ++i) {
    Choice less = choice;
    if (std::exchange(less[i], std::nullopt)) shorter.push_back(&contender_for(less));
  }
  return shorter;
}

void Search::race_combinations(const Bench& bench, double deadline) {
  const std::vector<Contender*> singles = single_strategies();
  if (singles.empty()) return;
  best_single_ = singles[0]->arm.io;
  if (pick_.empty() || (count_rules(leaders_) == 1 && singles.size() == 1)) return;
  const size_t contest = targets_.size();
  Heat heat(rules_, bench, Stage::combinations);
  enter(heat, bench, contender_for(leaders_), contest);
  for (Contender* contender : less_each_rule(leaders_)) enter(heat, bench, *contender, contest);
  for (Contender* contender : singles) enter(heat, bench, *contender, contest);
  run_heat(heat, deadline, [&] {
    // A rule for all files has the confirmation in which to prove itself better than those for the groups.
    if (const Arm* leader = heat.leader(contest);
        leader != nullptr && leader->io == policy_of(targets_, choice_of(leader->io)).text())
      pick_ = leader->io;
    best_single_ = std::ranges::max(singles, {}, [&](const Contender* single) {
                     const Arm& arm = *std::ranges::find(heat.arms, single->arm.io, &Arm::io);
                     return arm.samples.empty() || heat.is_ruled_out(arm) ? -INFINITY : heat.gain(arm);
                   })->arm.io;
  });
}

std::vector<ArmPlan> Search::run(const Bench& bench, double seconds) {
  const double start = bench.referee.seconds_spent();
  race_strategies(bench, start + 0.5 * seconds);
  const Choice plain_leaders = leaders_;
  race_options(bench, start + 0.75 * seconds);
  race_combinations(bench, start + seconds);
  std::vector<ArmPlan> finalists;
  const auto add = [&](const Arm& arm) {
    if (std::ranges::count(finalists, arm.io, &ArmPlan::io) == 0) finalists.push_back(arm);
  };
  if (!pick_.empty()) {
    add(contenders_.at(pick_).arm);
    for (const Contender* contender : less_each_rule(choice_of(pick_))) add(contender->arm);
    // An option must earn its place as a rule does, and so must a larger change.
    for (const Choice& simpler : {plain_leaders, modest_}) {
      Choice choice = choice_of(pick_);
      for (size_t i = 0; i < choice.size(); ++i) choice[i] = choice[i] && simpler[i] ? simpler[i] : choice[i];
      add(contender_for(choice).arm);
    }
  }
  // Even if nothing has seemed to gain, the best that was tried gets a verdict.
  if (!best_single_.empty()) add(contenders_.at(best_single_).arm);
  return finalists;
}

std::optional<ArmPlan> Search::best_so_far() const {
  return pick_.empty() ? std::nullopt : std::optional<ArmPlan>(contenders_.at(pick_).arm);
}

std::string Search::without(const std::string& io, size_t target) const {
  Choice less = choice_of(io);
  less[target].reset();
  return count_rules(less) == 0 ? ArmPlan().io : policy_of(targets_, less).text();
}

size_t choose_winner(const Standings& confirmation, const RaceRules& rules) {
  const Arm* best = nullptr;
  for (const Arm& arm : confirmation.arms) {
    if (arm.verdict == Verdict::faster && !arm.is_prefetch() &&
        (best == nullptr || arm.gain() > best->gain()))
      best = &arm;
  }
  if (best == nullptr) return 0;
  const Policy of_best = best->policy.value_or(Policy());
  const Arm* simplest = best;
  for (const Arm& arm : confirmation.arms) {
    const auto ratio = estimate_speedup(confirmation.evidence(arm, *best, rules), Look::last);
    if (arm.verdict == Verdict::faster && arm.policy && ratio && simplest->policy &&
        is_simpler(*arm.policy, *simplest->policy) &&
        may_stand_in(*arm.policy, {of_best, best->gain()}, ratio->estimate,
                     judge(*ratio, rules.margin) == Verdict::slower))
      simplest = &arm;
  }
  return static_cast<size_t>(simplest - confirmation.arms.data());
}

}  // namespace readshim
