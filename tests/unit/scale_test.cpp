#include "analyzer/report/document/scale.h"

#include <gtest/gtest.h>

#include "analyzer/base/units.h"

namespace readshim {
namespace {

std::string labels(double low, double high, bool is_logarithmic, Unit unit) {
  std::string text;
  for (const double value : Scale{low, high, 0, 1, is_logarithmic}.ticks(unit, 8))
    text += tick_label(unit, value) + ",";
  return text;
}

TEST(Scale, TicksAreRound) {
  EXPECT_EQ(labels(0, 0.00371, false, units::seconds), "0 s,500 us,1 ms,1.5 ms,2 ms,2.5 ms,3 ms,3.5 ms,");
  EXPECT_EQ(labels(0.07, 1.7, true, units::times), "0.07x,0.1x,0.15x,0.2x,0.3x,0.5x,0.7x,1x,1.5x,");
  EXPECT_EQ(labels(0.97, 1.62, true, units::times), "1x,1.1x,1.2x,1.3x,1.4x,1.5x,1.6x,");
  EXPECT_EQ(labels(1e-4, 50, true, units::times), "0.0001x,0.001x,0.01x,0.1x,1x,10x,");
  EXPECT_EQ(labels(1000, 20'000, true, units::bytes), "1 KiB,2 KiB,4 KiB,8 KiB,16 KiB,");
}

TEST(Scale, HalfAndDoubleAreEquallyFarFromOne) {
  const Scale scale{0.1, 4, 0, 1000, true};
  EXPECT_NEAR(scale(1) - scale(0.5), scale(2) - scale(1), 1e-9);
  EXPECT_EQ(scale(0), 0);
}

}  // namespace
}  // namespace readshim
