#include "analyzer/tune/heat.h"

#include <algorithm>
#include <set>

#include "analyzer/compare/race.h"
#include "analyzer/tune/target.h"

namespace readshim {

Heat::Heat(const RaceRules& rules, const Bench& bench, Stage stage)
    : rules_(rules), bench_(bench), stage_(stage) {}

void Heat::enter(const Arm& arm, size_t contest) {
  arms.push_back(arm);
  arms.back().samples.clear();
  entries_.push_back({contest});
}

bool Heat::is_in_play(const Arm& arm) const {
  return !was_dropped(arm) && arm.is_applied() && !is_ruled_out(arm);
}

void Heat::run(double deadline) {
  constexpr size_t kLongest = 15;
  arms[0].record = bench_.baseline.record;
  if (std::none_of(arms.begin() + 1, arms.end(), [&](const Arm& arm) { return is_in_play(arm); })) return;
  RaceRules rules = rules_;
  rules.runs = std::clamp(rules_.runs.value_or(kLongest), kLeastRoundsOfAHeat, kLongest);
  rules.least_runs = kLeastRoundsOfAHeat;
  rules.warmup = 0;
  rules.budget_seconds = deadline - bench_.referee.seconds_spent();
  rules.seed += 1 + static_cast<uint64_t>(stage_);
  Race(rules, bench_.referee, *this, [&](const std::string& status) {
    bench_.show(name_of(stage_) + ", " + status);
  }).run([&](size_t rounds) {
    std::set<size_t> open;
    for (const Arm& arm : std::span(arms).subspan(1)) {
      if (!arm.stopped_early) open.insert(contest_of(arm));
    }
    for (const size_t contest : open) drop_losers(contest, rounds);
  });
}

void Heat::finish() {
  bench_.baseline.record = arms[0].record;
  conclude(rules_);
}

Heat::Lead Heat::lead(const Arm& arm, const Arm& rival) const {
  Evidence found = evidence(arm, rival, rules_);
  const size_t rounds = found.ratios.size();
  if (rounds == 0) return {};
  for (double& ratio : found.ratios) ratio = std::log(ratio);
  // A round or two say little of the noise.
  const double least_scatter = rounds == 1 ? 0.15 : rounds == 2 ? 0.04 : 0.005;
  return {spread_of(found.ratios).value_or(Spread{}).median,
          std::max(found.scatter, least_scatter) * std::sqrt(2.0 / static_cast<double>(rounds)) +
              found.rounding / 2};
}

std::vector<size_t> Heat::ranking(size_t contest) const {
  std::vector<size_t> ranked;
  for (size_t i = 1; i < arms.size(); ++i) {
    if (entries_[i].contest == contest && is_in_play(arms[i]) && !arms[i].samples.empty())
      ranked.push_back(i);
  }
  std::ranges::stable_sort(ranked, std::greater(), [&](size_t i) { return gain(arms[i]); });
  return ranked;
}

// One run may stall, and two runs of one rule may differ by half. So the fewer the rounds, the further behind
// the arm must be in every one. An arm's profile is a run too, though not a timed one.
bool Heat::is_surely_behind(const Arm& arm, const Arm& rival) const {
  const std::vector<double> ratios = evidence(arm, rival, rules_).ratios;
  const Lead found = lead(arm, rival);
  if (ratios.empty() || found.centre + 2 * found.error >= 0) return false;
  const double best = std::ranges::max(ratios);
  if (ratios.size() >= kLeastRoundsOfAHeat) return best < 1 || ratios.size() > kLeastRoundsOfAHeat;
  const std::optional<Profile>& theirs = rival.is_baseline() ? bench_.baseline.profile : rival.profile;
  const bool lost_its_profile = arm.profile && theirs && arm.profile->wall_seconds > 3 * theirs->wall_seconds;
  return ratios.size() == 2 ? best < 0.6 : best < 0.33 && lost_its_profile;
}

void Heat::drop_losers(size_t contest, size_t rounds) {
  const std::vector<size_t> ranked = ranking(contest);
  // Now and then the worse half goes, unless it is close, so that the rest get more of the time.
  const size_t kept = rounds % 4 == 0 ? std::max<size_t>(2, (ranked.size() + 1) / 2) : ranked.size();
  for (size_t place = 0; place < ranked.size(); ++place) {
    Arm& arm = arms[ranked[place]];
    const bool is_close =
        lead(arm, arms[ranked[0]]).centre > -std::max(0.03, lead(arm, arms[ranked[0]]).error);
    arm.stopped_early = entries_[ranked[place]].is_dropped = (place >= kept && !is_close) ||
                                                             is_surely_behind(arm, baseline()) ||
                                                             is_surely_behind(arm, arms[ranked[0]]);
  }
  if (const std::vector<size_t> left = ranking(contest); left.size() == 1) {
    const Lead found = lead(arms[left[0]], baseline());
    arms[left[0]].stopped_early = rounds > 1 && found.centre > 3 * found.error;
  }
}

const Arm* Heat::leader(size_t contest) const {
  const std::vector<size_t> ranked = ranking(contest);
  if (ranked.empty()) return nullptr;
  const Arm& best = arms[ranked[0]];
  if (const Lead found = lead(best, baseline()); found.centre <= found.error / 2) return nullptr;
  const Policy of_best = best.policy.value_or(Policy());
  const Arm* simplest = &best;
  for (const size_t i : ranked) {
    const Lead found = lead(arms[i], best);
    const Policy policy = arms[i].policy.value_or(Policy());
    if (gain(arms[i]) > 0 && is_simpler(policy, simplest->policy.value_or(Policy())) &&
        may_stand_in(policy, {of_best, std::exp(gain(best))}, std::exp(found.centre),
                     found.centre + 2 * found.error < -rules_.margin))
      simplest = &arms[i];
  }
  return simplest;
}

const Arm* Heat::modest_rival(size_t contest) const {
  const Arm* const first = leader(contest);
  if (first == nullptr) return nullptr;
  const auto saved = [&](const Arm& arm) { return 1 - std::exp(-gain(arm)); };
  const Arm* best = nullptr;
  for (const Arm& arm : std::span(arms).subspan(1)) {
    if (contest_of(arm) == contest && !is_ruled_out(arm) &&
        saved(arm) > (best != nullptr ? saved(*best) : saved(*first) / 2) &&
        effort_of(arm.policy.value_or(Policy())) < effort_of(first->policy.value_or(Policy())))
      best = &arm;
  }
  return best;
}

}  // namespace readshim
