#include "analyzer/tune/heat.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "analyzer/base/text.h"
#include "analyzer/tune/target.h"

namespace readshim {

Heat::Heat(const RaceRules& rules, const Bench& bench, std::string name)
    : rules_(rules), bench_(bench), name_(std::move(name)), random_(rules.seed + name_.size()) {
  arms[0].record = bench.baseline.record;
}

void Heat::enter(const Arm& arm, size_t contest) {
  arms.push_back(arm);
  arms.back().samples.clear();
  entries_.push_back({contest});
  costs_.push_back(0);
}

bool Heat::is_in_play(const Arm& arm) const {
  return !was_dropped(arm) && arm.is_applied() && !is_ruled_out(arm);
}

void Heat::run(double deadline) {
  constexpr size_t kLongest = 15;
  for (size_t round = 0; round < std::min(kLongest, rules_.runs.value_or(kLongest)); ++round) {
    std::vector<size_t> running;
    std::set<size_t> contests;
    double cost = 0;
    for (size_t i = 0; i < arms.size(); ++i) {
      if (i > 0 && (!is_in_play(arms[i]) || entries_[i].is_decided)) continue;
      running.push_back(i);
      if (i > 0) contests.insert(entries_[i].contest);
      cost += costs_[i];
    }
    if (contests.empty() || (round > 0 && bench_.referee.seconds_spent() + cost > deadline)) return;
    std::ranges::shuffle(running, random_);
    run_round(round, running);
    for (const size_t contest : contests) drop_losers(contest, round + 1);
  }
}

void Heat::run_round(size_t round, const std::vector<size_t>& running) {
  for (const size_t i : running) {
    bench_.show(fmt::format("{}, round {}, {} left: {}", name_, round + 1, running.size() - 1,
                            printable(arms[i].io)));
    const RunResult result = bench_.referee.run(arms[i], arms[0]);
    bench_.baseline.record = arms[0].record;
    costs_[i] = result.cost_seconds;
    if (result.succeeded()) arms[i].samples.push_back({static_cast<const Measurement&>(result), round});
  }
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

void Heat::drop_losers(size_t contest, size_t rounds) {
  const std::vector<size_t> ranked = ranking(contest);
  // Now and then the worse half goes, measurably worse or not, so that the rest get more of the time.
  const size_t kept = rounds % 4 == 0 ? std::max<size_t>(2, (ranked.size() + 1) / 2) : ranked.size();
  const auto is_behind = [&](const Arm& arm, const Arm& rival) {
    const Lead found = lead(arm, rival);
    // One run that stalls must not cost an arm its place.
    const auto is_lost = [](double ratio) { return ratio < 1; };
    const bool is_sure =
        rounds == 1 ? found.mean < -1
                    : rounds >= 4 || std::ranges::all_of(evidence(arm, rival, rules_).ratios, is_lost);
    return is_sure && found.mean + 2 * found.error < 0;
  };
  for (size_t place = 0; place < ranked.size(); ++place) {
    const Arm& arm = arms[ranked[place]];
    const bool is_close = gain(arm) > gain(arms[ranked[0]]) - 0.03;
    entries_[ranked[place]].is_dropped =
        (place >= kept && !is_close) || is_behind(arm, baseline()) || is_behind(arm, arms[ranked[0]]);
  }
  if (const std::vector<size_t> left = ranking(contest); left.size() == 1) {
    const Lead found = lead(arms[left[0]], baseline());
    entries_[left[0]].is_decided = rounds > 1 && found.mean > 3 * found.error;
  }
}

const Arm* Heat::leader(size_t contest) const {
  const std::vector<size_t> ranked = ranking(contest);
  if (ranked.empty()) return nullptr;
  const Arm& best = arms[ranked[0]];
  if (const Lead found = lead(best, baseline()); found.mean <= found.error / 2) return nullptr;
  const Arm* shortest = &best;
  for (const size_t i : ranked) {
    const Lead found = lead(arms[i], best);
    if (gain(arms[i]) > 0 && is_about_as_good(std::exp(found.mean), found.mean + 2 * found.error < 0) &&
        is_shorter(arms[i].policy.value_or(Policy()), shortest->policy.value_or(Policy())))
      shortest = &arms[i];
  }
  return shortest;
}

}  // namespace readshim
