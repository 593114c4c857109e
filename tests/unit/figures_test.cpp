#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <random>

#include "analyzer/analysis/counting/byte_set.h"
#include "analyzer/analysis/counting/histogram.h"

namespace readshim {
namespace {

TEST(Histogram, QuantilesAreWithinTwoPercent) {
  std::mt19937 random(1);
  for (const size_t count : {1, 10, 65, 20'000}) {
    std::vector<uint64_t> values(count);
    std::array<Histogram, 2> halves;
    for (uint64_t& value : values) {
      value = static_cast<uint64_t>(std::lognormal_distribution<>(7, 3)(random));
      halves[random() % 2].add(value);
    }
    halves[0].merge(halves[1]);
    std::ranges::sort(values);
    for (const double q : {0.01, 0.5, 0.95, 0.99}) {
      const auto truth =
          static_cast<double>(values[static_cast<size_t>(std::ceil(q * static_cast<double>(count))) - 1]);
      EXPECT_NEAR(static_cast<double>(halves[0].quantile(q)), truth, 0.02 * truth) << count << " " << q;
    }
    EXPECT_EQ(halves[0].largest(), values.back());
  }
}

TEST(ByteSet, AgreesWithABitPerByte) {
  std::mt19937 random(1);
  for (const uint64_t unit : {1, 64, 4096}) {
    for (const int reads : {10, 1000, 30'000}) {
      std::vector<bool> truth(1 << 23);
      ByteSet set;
      for (int i = 0; i < reads; ++i) {
        const uint64_t step = random() % 100 == 0 ? 1 : unit;
        const uint64_t begin = random() % (truth.size() * (i + 1) / reads) / step * step;
        const uint64_t end = std::min(truth.size(), begin + step * (1 + random() % 3));
        set.add(begin, end);
        std::fill(truth.begin() + static_cast<long>(begin), truth.begin() + static_cast<long>(end), true);
      }
      EXPECT_EQ(set.size(), static_cast<uint64_t>(std::count(truth.begin(), truth.end(), true)))
          << unit << " " << reads;
      EXPECT_FALSE(set.is_rounded());
    }
  }
}

TEST(ByteSet, RoundsOutwardsWithinItsBudget) {
  std::mt19937_64 random(1);
  SetBudget budget{1 << 20};
  ByteSet set(&budget);
  for (int i = 0; i < 500'000; ++i) {
    const uint64_t begin = random() >> 20;
    set.add(begin, begin + 10);
  }
  EXPECT_TRUE(set.is_rounded());
  EXPECT_GE(set.size(), 5'000'000U);
  EXPECT_GT(budget.bytes_left, -(1 << 20));
}

TEST(ByteSet, LeavesOutHoles) {
  ByteSet set;
  set.add_except({10, 100}, {{0, 20}, {50, 60}, {90, 200}});
  EXPECT_EQ(set.size(), 60U);
  EXPECT_EQ(set.size(55), 30U);
}

}  // namespace
}  // namespace readshim
