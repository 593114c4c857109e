#include "analyzer/analysis/statistics.h"

#include <algorithm>
#include <array>
#include <boost/math/distributions/students_t.hpp>
#include <cmath>
#include <numeric>
#include <span>

namespace readshim {
namespace {

constexpr std::array<size_t, 8> kEarlyLooks{3, 5, 8, 15, 30, 60, 120, 300};
// The first look gets the most: it is where an arm many times slower must go, before it eats the budget.
constexpr double kFirstError = 0.015;
constexpr double kEachOtherError = 0.005 / (kEarlyLooks.size() - 1);
constexpr double kLastError = 0.03;
constexpr double kSameWithin = 0.02;

double mean_of(std::span<const double> values) {
  return std::accumulate(values.begin(), values.end(), 0.0) / static_cast<double>(values.size());
}

double quantile_of(const std::vector<double>& sorted, double q) {
  const double position = q * static_cast<double>(sorted.size() - 1);
  const auto below = static_cast<size_t>(position);
  return std::lerp(sorted[below], sorted[std::min(below + 1, sorted.size() - 1)],
                   position - static_cast<double>(below));
}

}  // namespace

std::optional<Spread> spread_of(std::vector<double> values) {
  if (values.empty()) return std::nullopt;
  std::ranges::sort(values);
  return Spread{quantile_of(values, 0.5), mean_of(values), quantile_of(values, 0.95)};
}

const char* name_of(Verdict verdict) {
  return std::array{"baseline",     "faster",      "slower",        "no-difference",
                    "inconclusive", "not-applied", "changed-output"}[static_cast<size_t>(verdict)];
}

std::optional<Speedup> estimate_speedup(const std::vector<double>& ratios, size_t arms, Look look) {
  if (ratios.empty()) return std::nullopt;
  std::vector<double> logs(ratios.size());
  std::ranges::transform(ratios, logs.begin(), [](double ratio) { return std::log(ratio); });
  std::ranges::sort(logs);
  const size_t trimmed = logs.size() >= 8 ? logs.size() / 5 : 0;
  const auto kept = std::span(logs).subspan(trimmed, logs.size() - 2 * trimmed);
  const double centre = mean_of(kept);
  Speedup speedup{std::exp(centre), {}, {}};
  if (logs.size() < kFewestRounds) return speedup;

  const double lowest = kept.front();
  const double highest = kept.back();
  for (double& value : logs) value = std::clamp(value, lowest, highest);
  const double winsorized_mean = mean_of(logs);
  double squares = 0;
  for (const double value : logs) squares += (value - winsorized_mean) * (value - winsorized_mean);
  const auto count = static_cast<double>(kept.size());
  const double standard_error = std::sqrt(squares / (count * (count - 1)));
  const double early_error = logs.size() == kEarlyLooks[0] ? kFirstError : kEachOtherError;
  const double error = (look == Look::last ? kLastError : early_error) / static_cast<double>(arms);
  const double half_width =
      quantile(complement(boost::math::students_t(count - 1), error / 2)) * standard_error;
  constexpr double kWidest = 20;  // keeps the ends finite
  speedup.low = std::exp(centre - std::min(half_width, kWidest));
  speedup.high = std::exp(centre + std::min(half_width, kWidest));
  return speedup;
}

Verdict judge(const Speedup& speedup) {
  if (!speedup.low || !speedup.high) return Verdict::inconclusive;
  if (*speedup.low >= 1 - kSameWithin && *speedup.high <= 1 + kSameWithin) return Verdict::no_difference;
  if (*speedup.low > 1) return Verdict::faster;
  return *speedup.high < 1 ? Verdict::slower : Verdict::inconclusive;
}

bool is_early_look(size_t rounds) { return std::ranges::find(kEarlyLooks, rounds) != kEarlyLooks.end(); }

bool has_clearly_lost(const Speedup& speedup) { return speedup.high && *speedup.high < 0.9; }

bool is_settled(const Speedup& speedup, size_t rounds) {
  return rounds >= 15 && judge(speedup) != Verdict::inconclusive && speedup.low && speedup.high &&
         *speedup.high / *speedup.low < 1 + 2 * kSameWithin;
}

}  // namespace readshim
