#include "analyzer/analysis/tally/activity.h"

#include <gtest/gtest.h>

namespace readshim {
namespace {

// A read of 1,000 bytes each millisecond, which is 1 MB/s.
void read_steadily(Activity& activity, int from_ms, int to_ms) {
  for (int ms = from_ms; ms < to_ms; ++ms) activity.add_read(ms * 1e6, 1000, 1000);
}

TEST(Activity, IdleTimeIsInNoPhase) {
  Activity activity;
  read_steadily(activity, 0, 5);
  read_steadily(activity, 10'000, 12'000);
  read_steadily(activity, 50'000, 56'000);
  const std::vector<Phase> phases = activity.phases({0, 60e9});
  ASSERT_EQ(phases.size(), 2U);
  EXPECT_NEAR(phases[0].from_ns, 10e9, 0.03e9);
  EXPECT_NEAR(phases[1].to_ns, 56e9, 0.03e9);
  EXPECT_NEAR(static_cast<double>(phases[1].read_bytes), 6e6, 0.01e6);
  for (const Phase& phase : phases) EXPECT_NEAR(phase.throughput().value_or(0), 1e6, 0.03e6);
}

TEST(Activity, OneLongReadIsBusyForAllOfItsTime) {
  Activity activity;
  activity.add_read(1e9, 2e9, 1'000'000'000);
  const std::vector<Phase> phases = activity.phases({0, 10e9});
  ASSERT_EQ(phases.size(), 1U);
  EXPECT_NEAR(phases[0].throughput().value_or(0), 5e8, 0.05e8);
}

TEST(Activity, NoReadIsNoPhase) { EXPECT_TRUE(Activity().phases({0, 1e9}).empty()); }

}  // namespace
}  // namespace readshim
