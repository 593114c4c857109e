#include "analyzer/compare/statistics.h"

#include <algorithm>
#include <boost/math/distributions/students_t.hpp>
#include <cmath>
#include <numeric>
#include <span>

namespace readshim {
namespace {

// After these rounds, with these shares of the 5% chance of error. The first is where an arm many times
// slower must go, before it eats the budget, and most clear gains are known from 8 to 20.
struct EarlyLook {
  size_t rounds;
  double error;
};
constexpr auto kEarlyLooks = std::to_array<EarlyLook>({{3, 0.0125},
                                                       {5, 0.0005},
                                                       {8, 0.002},
                                                       {12, 0.002},
                                                       {20, 0.0015},
                                                       {30, 0.0006},
                                                       {60, 0.0003},
                                                       {120, 0.0003},
                                                       {300, 0.0003}});
constexpr double kLastError = 0.03;

double mean_of(std::span<const double> values) {
  return std::accumulate(values.begin(), values.end(), 0.0) / static_cast<double>(values.size());
}

double t_quantile(double count, double error) {
  namespace policies = boost::math::policies;
  using Quick = policies::policy<policies::promote_double<false>, policies::digits10<6>>;
  return quantile(complement(boost::math::students_t_distribution<double, Quick>(count - 1), error / 2));
}

// Whether one value makes up a fifth or more.
bool is_tied(const std::vector<double>& sorted) {
  const size_t others = std::max<size_t>(1, sorted.size() / 5);
  for (size_t i = others; i < sorted.size(); ++i) {
    if (sorted[i] == sorted[i - others]) return true;
  }
  return false;
}

struct Mean {
  double centre = 0;
  double standard_error = 0;
  double count = 0;  // of the values that were not trimmed
};

Mean mean_of_logs(const std::vector<double>& ratios) {
  std::vector<double> logs(ratios.size());
  std::ranges::transform(ratios, logs.begin(), [](double ratio) { return std::log(ratio); });
  std::ranges::sort(logs);
  // Among tied values the ends are not stalls but all the information there is, so they are not trimmed.
  const bool tied = is_tied(logs);
  const size_t trimmed = logs.size() >= 8 && !tied ? logs.size() / 5 : 0;
  const auto kept = std::span(logs).subspan(trimmed, logs.size() - 2 * trimmed);
  Mean mean{mean_of(kept), 0, static_cast<double>(kept.size())};
  const double lowest = kept.front();
  const double highest = kept.back();
  if (lowest == highest) return mean;
  for (double& value : logs) value = std::clamp(value, lowest, highest);
  const double winsorized_mean = mean_of(logs);
  // A few rounds understate the spread of a rare value. As Agresti and Coull do for a proportion, allow for
  // more rounds at both ends.
  double squares = tied ? (highest - lowest) * (highest - lowest) : 0;
  for (const double value : logs) squares += (value - winsorized_mean) * (value - winsorized_mean);
  mean.standard_error = std::sqrt(squares / (mean.count * (mean.count - 1)));
  return mean;
}

}  // namespace

double quantile_of(const std::vector<double>& sorted, double q) {
  const double position = q * static_cast<double>(sorted.size() - 1);
  const auto below = static_cast<size_t>(position);
  return std::lerp(sorted[below], sorted[std::min(below + 1, sorted.size() - 1)],
                   position - static_cast<double>(below));
}

std::optional<Spread> spread_of(std::vector<double> values) {
  if (values.empty()) return std::nullopt;
  std::ranges::sort(values);
  return Spread{quantile_of(values, 0.5), mean_of(values), quantile_of(values, 0.95)};
}

std::optional<Speedup> estimate_speedup(const Evidence& evidence, Look look) {
  const size_t rounds = evidence.ratios.size();
  if (rounds == 0) return std::nullopt;
  const Mean mean = mean_of_logs(evidence.ratios);
  Speedup speedup{std::exp(mean.centre), {}, {}};
  const auto* const early = std::ranges::find(kEarlyLooks, rounds, &EarlyLook::rounds);
  const double early_error = (early != kEarlyLooks.end() ? *early : kEarlyLooks.back()).error;
  const double error = (look == Look::last ? kLastError : early_error) / static_cast<double>(evidence.arms);
  if (evidence.are_upper_bounds) speedup.low = 0;
  if (rounds < kFewestRounds) return speedup;
  // Where scores fall in two clusters, all rounds give the same ratio by chance up to 2 times in 4^rounds.
  // While that is too often, the scatter that any arm has shown is a floor for this one's.
  const bool may_agree_by_chance = 2 * std::pow(0.25, rounds) > error;
  const double standard_error =
      std::max(mean.standard_error, may_agree_by_chance ? evidence.scatter / std::sqrt(rounds) : 0);
  constexpr double kWidest = 20;  // keeps the ends finite
  // Rounding can err the same way in every round, so it is added whole and does not shrink with more rounds.
  const double half_width =
      std::min(kWidest, t_quantile(mean.count, error) * standard_error + evidence.rounding);
  speedup.low = speedup.low.value_or(std::exp(mean.centre - half_width));
  speedup.high = std::exp(mean.centre + half_width);
  // Trimming hides an arm's own stalls, which a server's clients would feel.
  speedup.low = std::min(*speedup.low, evidence.overall.value_or(INFINITY));
  speedup.high = std::max(*speedup.high, evidence.overall.value_or(0));
  return speedup;
}

std::optional<size_t> estimate_rounds_needed(const Evidence& evidence) {
  const size_t done = evidence.ratios.size();
  if (done < 2) return kFewestRounds;
  const Mean mean = mean_of_logs(evidence.ratios);
  // The interval must come to leave out 1, or to fit within the band of no difference.
  const double distance = std::abs(mean.centre);
  const double room = std::max(distance, std::log1p(evidence.margin) - distance) - evidence.rounding;
  if (room <= 0) return std::nullopt;
  constexpr double kReserve = 0.84;  // in standard errors: makes a verdict 80% likely, not just even
  size_t rounds = std::max(done + 1, kFewestRounds);
  for (; rounds < kMostRuns; rounds += 1 + rounds / 10) {
    const double growth = static_cast<double>(rounds) / static_cast<double>(done);
    const double standard_error = mean.standard_error / std::sqrt(growth);
    if ((2 + kReserve) * standard_error >= room) continue;  // t is above 2, and costly to find
    const double t =
        t_quantile(std::round(mean.count * growth), kLastError / static_cast<double>(evidence.arms));
    if ((t + kReserve) * standard_error < room) break;
  }
  return std::min(rounds, kMostRuns);
}

Verdict judge(const Speedup& speedup, double margin) {
  if (!speedup.low || !speedup.high) return Verdict::inconclusive;
  if (*speedup.low >= 1 - margin && *speedup.high <= 1 + margin) return Verdict::no_difference;
  if (*speedup.low > 1) return Verdict::faster;
  return *speedup.high < 1 ? Verdict::slower : Verdict::inconclusive;
}

bool is_early_look(size_t rounds) { return std::ranges::count(kEarlyLooks, rounds, &EarlyLook::rounds) > 0; }

bool has_clearly_lost(const Speedup& speedup) { return speedup.high && *speedup.high < 0.9; }

bool is_settled(const Speedup& speedup, size_t rounds, double margin) {
  return rounds >= 12 && judge(speedup, margin) != Verdict::inconclusive && speedup.low && speedup.high &&
         *speedup.high / *speedup.low < 1 + 2 * margin;
}

bool is_enough_to_act_on(const Speedup& speedup, size_t rounds, double margin) {
  const Verdict verdict = rounds >= 8 ? judge(speedup, margin) : Verdict::inconclusive;
  return verdict == Verdict::slower || (verdict == Verdict::faster && 3 * std::log(speedup.low.value_or(1)) >=
                                                                          2 * std::log(speedup.estimate));
}

}  // namespace readshim
