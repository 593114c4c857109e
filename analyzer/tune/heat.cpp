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
  rules.runs = std::min(kLongest, rules_.runs.value_or(kLongest));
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

void Heat::drop_losers(size_t contest, size_t rounds) {
  const std::vector<size_t> ranked = ranking(contest);
  // Now and then the worse half goes, measurably worse or not, so that the rest get more of the time.
  const size_t kept = rounds % 4 == 0 ? std::max<size_t>(2, (ranked.size() + 1) / 2) : ranked.size();
  const auto is_behind = [&](const Arm& arm, const Arm& rival) {
    const Lead found = lead(arm, rival);
    // One run that stalls must not cost an arm its place.
    const auto is_lost = [](double ratio) { return ratio < 1; };
    const bool is_sure =
        rounds == 1 ? found.centre < -1
                    : rounds >= 4 || std::ranges::all_of(evidence(arm, rival, rules_).ratios, is_lost);
    return is_sure && found.centre + 2 * found.error < 0;
  };
  for (size_t place = 0; place < ranked.size(); ++place) {
    Arm& arm = arms[ranked[place]];
    const bool is_close = gain(arm) > gain(arms[ranked[0]]) - 0.03;
    arm.stopped_early = entries_[ranked[place]].is_dropped =
        (place >= kept && !is_close) || is_behind(arm, baseline()) || is_behind(arm, arms[ranked[0]]);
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
  const Arm* shortest = &best;
  for (const size_t i : ranked) {
    const Lead found = lead(arms[i], best);
    if (gain(arms[i]) > 0 && is_about_as_good(std::exp(found.centre), found.centre + 2 * found.error < 0) &&
        is_shorter(arms[i].policy.value_or(Policy()), shortest->policy.value_or(Policy())))
      shortest = &arms[i];
  }
  return shortest;
}

}  // namespace readshim
