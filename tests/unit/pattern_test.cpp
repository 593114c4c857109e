#include "analyzer/analysis/counting/pattern.h"

#include <gtest/gtest.h>

#include <functional>
#include <random>

namespace readshim {
namespace {

using units::kKiB;
using units::kMiB;

class Patterns : public testing::Test {
 protected:
  void record(uint64_t offset, uint64_t bytes, uint64_t piece = 4 * kKiB) {
    for (uint64_t at = 0; at < bytes; at += piece) finder.add(offset + at, std::min(piece, bytes - at));
  }
  uint64_t anywhere(uint64_t unit) { return random() % (kSize / unit) * unit; }
  std::string words() { return finder.finish().in_words(); }

  static constexpr uint64_t kSize = 1024 * kMiB;
  RunFinder finder{kSize};
  std::mt19937_64 random{1};  // NOLINT(bugprone-random-generator-seed): the same offsets each time
};

TEST_F(Patterns, AScanMayStartAnywhereAndSkipALittle) {
  for (uint64_t at = 5000; at < 8 * kMiB; at += 100 + random() % 500) finder.add(at, 100);
  EXPECT_EQ(words(), "in order");
}

TEST_F(Patterns, RecordsAtRandomAreNotAScan) {
  for (int i = 0; i < 200; ++i) record(anywhere(294 * kKiB) + kKiB, 147 * kKiB);
  EXPECT_EQ(words(), "at random, in runs of 147 KiB");
}

TEST_F(Patterns, SinglePagesAtRandomAreNotInRuns) {
  for (int i = 0; i < 5000; ++i) finder.add(anywhere(4 * kKiB), 4 * kKiB);
  EXPECT_EQ(words(), "at random");
}

TEST_F(Patterns, RandomReadsOfASmallFileMeetByChanceAndAreStillRandom) {
  finder = RunFinder(kMiB);
  for (int i = 0; i < 5000; ++i) finder.add(random() % 256 * 4 * kKiB, 4 * kKiB);
  EXPECT_EQ(finder.finish().name(), "random");
}

TEST_F(Patterns, ColumnsReadInTurnWithAPeekAtEachHeaderAreStreams) {
  for (uint64_t at = 1000; at < 4 * kMiB; at += 16'069) {
    for (uint64_t column = 1; column <= 3; ++column) {
      finder.add(column * 100 * kMiB + at, 256);
      finder.add(column * 100 * kMiB + at + 69, 16'000);
    }
  }
  EXPECT_EQ(words(), "in order, as 3 streams that take turns");
}

TEST_F(Patterns, AStrideIsOneWhetherItIsShortOrLong) {
  for (const uint64_t stride : {uint64_t{200}, 64 * kKiB}) {
    finder = RunFinder(kSize);
    for (uint64_t i = 1; i < 1000; ++i) finder.add(i * stride, 100);
    EXPECT_EQ(words(), "at a stride of " + units::bytes(stride));
  }
}

TEST_F(Patterns, ABackwardScanMayReadEachBlockForwards) {
  for (uint64_t i = 500; i > 0; --i) finder.add(i * 8 * kKiB, 8 * kKiB);
  EXPECT_EQ(words(), "backwards");
  finder = RunFinder(kSize);
  for (uint64_t i = 500; i > 0; --i) record(i * 64 * kKiB, 64 * kKiB);
  EXPECT_EQ(words(), "backwards, in runs of 64 KiB");
}

TEST_F(Patterns, LookupsBetweenTheReadsOfAScanDoNotHideIt) {
  for (uint64_t i = 1; i <= 2000; ++i) {
    finder.add(i * 4 * kKiB, 4 * kKiB);
    finder.add(kSize + anywhere(16 * kKiB), 4 * kKiB);
  }
  const Pattern pattern = finder.finish();
  EXPECT_EQ(pattern.sequential, 2000U);
  EXPECT_EQ(pattern.reads(), 4000U);
  EXPECT_EQ(pattern.in_words(), "partly in order and partly not");
}

}  // namespace
}  // namespace readshim
