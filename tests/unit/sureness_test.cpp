// How sure a figure is, and how much of a run was seen.
#include <gtest/gtest.h>

#include "analyzer/analysis/summary/coverage.h"

namespace readshim {
namespace {

using enum Accuracy;

TEST(Figure, ASumCanBeWrongInEveryWayThatItsTermsCan) {
  EXPECT_EQ(Amount(1) + Amount(2), Amount(3, exact));
  EXPECT_EQ(Amount(1, upper) + Amount(2), Amount(3, upper));
  EXPECT_EQ(Amount(1, upper) + Amount(2, lower), Amount(3, estimate));
  EXPECT_FALSE((Amount(1) + Amount()).value);
}

TEST(Figure, ABoundTurnsRoundInADivisor) {
  EXPECT_EQ(Amount(8) / Amount(2, upper), Quantity(4, lower));
  EXPECT_EQ(Amount(8, upper) / Amount(2, lower), Quantity(4, upper));
  EXPECT_EQ(Amount(8, upper) / Amount(2, upper), Quantity(4, estimate));
  EXPECT_FALSE((Amount(8) / Amount(0)).value);
  EXPECT_FALSE((Amount() / Amount(2)).value);
}

TEST(Figure, IsPrintedWithHowSureItIs) {
  EXPECT_EQ(Amount(8192).in_words(units::bytes), "8 KiB");
  EXPECT_EQ(Amount(8192, upper).in_words(units::bytes), "at most 8 KiB");
  EXPECT_EQ(Amount(8192, lower).in_brief(units::bytes), ">= 8 KiB");
  EXPECT_EQ(Amount().in_words(units::bytes), "unknown");
  EXPECT_EQ(Amount().in_brief(units::bytes), "-");
}

TEST(Coverage, ALossIsSmallOnlyIfTheKernelsCountShowsThat) {
  Coverage coverage;
  coverage.seen_bytes = 100 << 20;
  EXPECT_EQ(coverage.reads(), Seen::all);
  coverage.lost_children = 1;
  EXPECT_EQ(coverage.reads(), Seen::little);
  coverage.unseen_bytes = 1000;
  EXPECT_EQ(coverage.reads(), Seen::most);
  EXPECT_EQ(coverage.of_reads(), lower);
  coverage.unseen_bytes = 50 << 20;
  EXPECT_EQ(coverage.reads(), Seen::little);
  coverage.traced = false;
  EXPECT_EQ(coverage.reads(), Seen::nothing);
}

TEST(Coverage, RecordsCanBeMissingFromTotalsThatAreWhole) {
  Coverage coverage;
  EXPECT_TRUE(coverage.is_complete());
  coverage.dropped_calls = 5;
  EXPECT_FALSE(coverage.is_complete());
  EXPECT_EQ(coverage.reads(), Seen::all);
  coverage.dropped_calls = 0;
  coverage.gaps = abi::kGapIoUring;
  EXPECT_TRUE(coverage.is_complete());
  EXPECT_EQ(coverage.reads(), Seen::little);
}

}  // namespace
}  // namespace readshim
