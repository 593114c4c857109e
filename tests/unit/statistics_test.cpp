#include "analyzer/compare/statistics.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>

namespace readshim {
namespace {

// Rounds in shuffled order on a machine with skewed noise, rare stalls and drift. Each arm is judged at the
// first early look that gives any verdict, which is more eager than compare ever is.
std::vector<Speedup> simulate(std::mt19937& random, size_t arms, size_t rounds, double speedup) {
  std::vector<size_t> order(arms + 1);
  std::iota(order.begin(), order.end(), 0);
  std::vector<std::vector<double>> ratios(arms);
  std::vector<std::optional<Speedup>> results(arms);
  std::vector<double> times(arms + 1);
  double drift = 1;
  for (size_t round = 1; round <= rounds; ++round) {
    std::ranges::shuffle(order, random);
    for (const size_t arm : order) {
      drift *= 1.003;
      times[arm] = drift * (1 + std::exponential_distribution<>(15)(random)) * (random() % 25 == 0 ? 2 : 1) /
                   (arm > 0 ? speedup : 1);
    }
    for (size_t arm = 0; arm < arms; ++arm) {
      ratios[arm].push_back(times[0] / times[arm + 1]);
      if (results[arm] || (round < rounds && !is_early_look(round))) continue;
      const auto now = estimate_speedup({ratios[arm], arms}, round < rounds ? Look::early : Look::last);
      if (round == rounds || judge(now.value_or(Speedup{})) != Verdict::inconclusive) results[arm] = now;
    }
  }
  std::vector<Speedup> speedups;
  std::ranges::transform(results, std::back_inserter(speedups),
                         [](auto& result) { return result.value_or(Speedup{}); });
  return speedups;
}

TEST(Statistics, IntervalsOfAllArmsHoldTheTruthAt95Percent) {
  constexpr int kTrials = 1500;
  std::mt19937 random(1);
  for (const auto& [arms, rounds] : {std::pair{1, 3}, {1, 10}, {1, 40}, {4, 6}, {4, 20}}) {
    int wins = 0;
    int misses = 0;
    for (int trial = 0; trial < kTrials; ++trial) {
      const auto speedups = simulate(random, arms, rounds, 1);
      wins += std::ranges::count(speedups, Verdict::faster, [](const Speedup& one) { return judge(one); }) > 0
                  ? 1
                  : 0;
      misses +=
          std::ranges::any_of(speedups, [](const Speedup& one) { return one.low > 1.0 || one.high < 1.0; })
              ? 1
              : 0;
    }
    EXPECT_LE(wins, kTrials * 0.05) << arms << " arms, " << rounds << " rounds";
    EXPECT_LE(misses, kTrials * 0.06)
        << arms << " arms, " << rounds << " rounds";  // 5%, and this test's own noise
  }
}

TEST(Statistics, ARealGainIsFound) {
  std::mt19937 random(1);
  int wins = 0;
  for (int trial = 0; trial < 200; ++trial)
    wins += judge(simulate(random, 2, 30, 1.15)[0]) == Verdict::faster ? 1 : 0;
  EXPECT_GE(wins, 190);
}

TEST(Statistics, MatchesATableOfT) {
  // Logarithms 0.1, 0.2, 0.3: a standard error of 0.1 / sqrt(3), and t(0.985, 2) = 5.643.
  const Speedup speedup =
      estimate_speedup({{std::exp(0.1), std::exp(0.2), std::exp(0.3)}}, Look::last).value_or(Speedup{});
  EXPECT_NEAR(std::log(speedup.estimate), 0.2, 1e-9);
  EXPECT_NEAR(std::log(speedup.high.value_or(1)), 0.2 + 5.643 * 0.1 / std::sqrt(3), 1e-4);
}

TEST(Statistics, AFarSlowerArmIsDroppedAtOnceEvenOnANoisyMachine) {
  EXPECT_TRUE(has_clearly_lost(estimate_speedup({{0.04, 0.05, 0.08}, 2}, Look::early).value_or(Speedup{})));
}

TEST(Statistics, Verdicts) {
  EXPECT_EQ(judge({2, {}, {}}), Verdict::inconclusive);
  EXPECT_EQ(judge({1.01, 1.005, 1.015}), Verdict::no_difference);
  EXPECT_EQ(judge({1.02, 1.005, 1.035}), Verdict::faster);
  EXPECT_EQ(judge({0.9, 0.8, 0.99}), Verdict::slower);
  EXPECT_EQ(judge({1, 0.9, 1.1}), Verdict::inconclusive);
  EXPECT_EQ(judge({1, 0.95, 1.04}), Verdict::inconclusive);
  EXPECT_EQ(judge({1, 0.95, 1.04}, 0.06), Verdict::no_difference);
}

}  // namespace
}  // namespace readshim
