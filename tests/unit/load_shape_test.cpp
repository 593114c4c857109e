// Judging a live comparison's slices, which are made up here.
#include <gtest/gtest.h>

#include <algorithm>
#include <random>

#include "analyzer/compare/comparison.h"
#include "analyzer/report/comparison/explanation.h"

namespace readshim {
namespace {

struct Reads {
  double bytes_per_second;
  double cores;
};

Comparison live(size_t rounds, const std::function<Reads(size_t arm, size_t round)>& reads_of) {
  Comparison comparison;
  comparison.workload = {.score = Score::read_throughput, .runs_are_slices = true};
  comparison.plan.higher_is_better = true;
  comparison.arms.emplace_back(ArmPlan{"mmap", Policy::parse("mmap")});
  for (size_t round = 0; round < rounds; ++round) {
    for (size_t arm = 0; arm < 2; ++arm) {
      const Reads reads = reads_of(arm, round);
      Sample& sample = comparison.arms[arm].samples.emplace_back();
      sample.round = round;
      sample.usage.wall_seconds = 0.1;
      sample.usage.user_seconds = reads.cores / 10;
      sample.score = reads.bytes_per_second;
      sample.slice = {1, static_cast<uint64_t>(reads.bytes_per_second / 10), 0};
    }
  }
  comparison.settle();
  return comparison;
}

std::string_view warning_of(const Comparison& comparison) {
  return find_warnings(comparison).at(0).entry().id;
}

TEST(LoadShape, AnArmThatStallsInSomeSlicesDoesNotWinByTheRest) {
  for (const double stalled : {0.0, 1e6}) {
    const Comparison result = live(70, [&](size_t arm, size_t round) {
      const double jitter = 1 + static_cast<double>(round) / 1e4;
      return Reads{arm == 0 ? 1e9 : round % 7 == 3 ? stalled : 1.1e9 * jitter, 0.9};
    });
    EXPECT_EQ(result.arms[1].verdict, Verdict::inconclusive);
    EXPECT_NEAR(result.arms[1].speedup.value_or(Speedup{}).low.value_or(0), 0.946, 0.002);
  }
}

TEST(LoadShape, ASteadyLoadThatWaitsRaisesNoDoubt) {
  for (const double gain : {1.0, 1.5}) {
    const Comparison result = live(50, [&](size_t arm, size_t) {
      return Reads{arm == 0 ? 1e9 : gain * 1e9, 0.9};
    });
    EXPECT_EQ(result.arms[1].verdict, gain > 1 ? Verdict::faster : Verdict::no_difference);
    EXPECT_EQ(why_load_is_unsteady(result) + why_load_sets_the_pace(result), "");
  }
}

TEST(LoadShape, AFixedRateIsNotTakenForNoDifference) {
  const Comparison idle = live(50, [](size_t, size_t) { return Reads{1e6, 0.05}; });
  EXPECT_EQ(why_load_sets_the_pace(idle), "the server and the load together used only 5% of one core");
  Comparison busy = live(50, [](size_t arm, size_t) { return Reads{1e9, arm == 0 ? 0.8 : 0.4}; });
  EXPECT_EQ(why_load_sets_the_pace(busy), "mmap read at the same rate for 50% of the CPU time");
  EXPECT_EQ(warning_of(idle), "paced-load");
  EXPECT_EQ(idle.arms[1].verdict, Verdict::inconclusive);
  EXPECT_EQ(busy.arms[1].verdict, Verdict::inconclusive);
  busy.plan.min_speedup = 0.9;
  EXPECT_EQ(busy.exit_status(), 2);
}

TEST(LoadShape, BurstsAreNoticedAndAnIdleEndIsDropped) {
  const Comparison bursts = live(50, [](size_t, size_t round) {
    return Reads{round % 4 == 0 ? 0 : 1e9, 0.9};
  });
  EXPECT_EQ(warning_of(bursts), "unsteady-load");
  EXPECT_EQ(bursts.arms[1].verdict, Verdict::no_difference);
  Comparison ending = live(50, [](size_t, size_t round) { return Reads{round < 40 ? 1e9 : 0, 0.9}; });
  ending.drop_last_rounds();
  EXPECT_EQ(ending.arms[1].samples.size(), 39U);
}

// The order within a round is drawn afresh, so whatever the slices share cannot favour one arm.
TEST(LoadShape, CorrelatedSlicesMakeNoFalseWinners) {
  std::mt19937_64 random(1);
  int missed = 0;
  constexpr int kTrials = 400;
  for (int trial = 0; trial < kTrials; ++trial) {
    double level = 0;
    std::array<double, 2> rates{};
    const Comparison result = live(30, [&](size_t arm, size_t round) {
      if (arm == 0) {
        for (double& rate : rates) {
          level = 0.95 * level + std::normal_distribution(0.0, 0.1)(random) +
                  0.1 / static_cast<double>(1 + round);
          rate = 1e9 * std::exp(level);
        }
        std::ranges::shuffle(rates, random);
      }
      return Reads{rates[arm], 0.9};
    });
    missed += result.arms[1].verdict == Verdict::faster || result.arms[1].verdict == Verdict::slower ? 1 : 0;
  }
  EXPECT_LE(missed, kTrials / 20);
}

}  // namespace
}  // namespace readshim
