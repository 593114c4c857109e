// The cache curve against a plain LRU cache.
#include "analyzer/analysis/counting/cache_curve.h"

#include <gtest/gtest.h>

#include <cmath>
#include <functional>
#include <random>

namespace readshim {
namespace {

constexpr uint64_t kCurvePage = CurveMeter::kPage;
constexpr uint64_t kPagesInAFile = 50'000;

// A ring of the cached pages, with the spare index as its head.
uint64_t misses_of(const std::vector<uint32_t>& uses, uint32_t pages, uint64_t capacity) {
  std::vector<uint32_t> newer(pages + 1, pages);
  std::vector<uint32_t> older(pages + 1, pages);
  std::vector<bool> cached(pages);
  const auto unlink = [&](uint32_t page) {
    older[newer[page]] = older[page];
    newer[older[page]] = newer[page];
    cached[page] = false;
  };
  uint64_t misses = 0;
  for (const uint32_t page : uses) {
    if (cached[page]) {
      unlink(page);
    } else if (++misses > capacity) {
      unlink(newer[pages]);
    }
    older[page] = older[pages];
    newer[page] = pages;
    older[pages] = newer[older[pages]] = page;
    cached[page] = true;
  }
  return misses;
}

CacheCurve expect_like_lru(uint32_t pages, size_t count, double tolerance,
                           const std::function<uint32_t(size_t)>& page_at) {
  std::vector<uint32_t> uses;
  CurveMeter meter;
  for (size_t i = 0; i < count; ++i) {
    const uint32_t page = uses.emplace_back(page_at(i));
    meter.read(page / kPagesInAFile, page % kPagesInAFile * kCurvePage, kCurvePage);
  }
  CacheCurve curve = meter.finish();
  for (size_t back = 1; back <= curve.points.size(); back += 5 + back / 3) {
    const CacheCurve::Point point = curve.points[curve.points.size() - back];
    const auto exact =
        static_cast<double>(misses_of(uses, pages, point.cache_bytes / kCurvePage) * kCurvePage);
    EXPECT_NEAR(static_cast<double>(point.miss_bytes), exact, exact * tolerance) << point.cache_bytes;
  }
  return curve;
}

uint32_t skewed(std::mt19937& random, uint32_t pages, double power) {
  const auto rank = static_cast<uint64_t>(std::pow(std::uniform_real_distribution()(random), power) * pages);
  return static_cast<uint32_t>(rank * 7919 % pages);
}

TEST(CacheCurve, IsExactWhileThePagesAreFew) {
  std::mt19937 random(1);
  EXPECT_FALSE(
      expect_like_lru(20'000, 300'000, 0, [&](size_t) { return skewed(random, 20'000, 3); }).is_sampled);
}

TEST(CacheCurve, IsWithinTwoPercentWhenItSamples) {
  std::mt19937 random(2);
  for (const double power : {1, 4}) {
    EXPECT_TRUE(expect_like_lru(200'000, 800'000, 0.02, [&](size_t) {
                  return skewed(random, 200'000, power);
                }).is_sampled);
  }
}

TEST(CacheCurve, FindsASmallHotSetBesideAVastScan) {
  const CacheCurve curve = expect_like_lru(400'000, 600'000, 0.001, [](size_t i) {
    return static_cast<uint32_t>(i % 2 == 0 ? i / 2 % 1000 : 1000 + i / 2);
  });
  EXPECT_EQ(curve.need_bytes, 2048 * kCurvePage);
}

TEST(CacheCurve, ALoopAtTheEdgeOfALevelIsCountedOnce) {
  for (const uint64_t pages :
       {LruStack::kDepth - 1, LruStack::kDepth, LruStack::kDepth + 1, 4 * LruStack::kDepth + 9}) {
    CurveMeter meter;
    for (int pass = 0; pass < 3; ++pass) meter.read(1, 0, pages * kCurvePage);
    const CacheCurve curve = meter.finish();
    EXPECT_EQ(curve.points.front().miss_bytes, 3 * pages * kCurvePage);
    EXPECT_EQ(curve.points.back().miss_bytes, pages * kCurvePage);
    EXPECT_NEAR(static_cast<double>(curve.need_bytes) / kCurvePage / static_cast<double>(pages), 1.03, 0.035);
  }
}

TEST(CacheCurve, GoingOnWithinAPageIsNoRepeatAndEarlierReadsFillTheCache) {
  CurveMeter meter;
  for (uint64_t offset = 0; offset < 100 * kCurvePage; offset += 100) meter.read(1, offset, 100);
  EXPECT_EQ(meter.finish().need_bytes, 0U);
  meter = {};
  for (int i = 0; i < 40; ++i) {
    CurveMeter scan;
    scan.read(1, 0, (40'000 + i) * kCurvePage);
    EXPECT_EQ(scan.finish().need_bytes, 0U);
  }
  meter.read(1, 0, 32 * kCurvePage, false);
  meter.read(1, 0, 32 * kCurvePage);
  CacheCurve curve = meter.finish();
  curve.add_mappings(1000 * kCurvePage);
  EXPECT_EQ(curve.need_bytes, 1032 * kCurvePage);
  EXPECT_EQ(curve.miss_bytes_at(1031 * kCurvePage), 1032 * kCurvePage);
  EXPECT_EQ(curve.miss_bytes_at(1032 * kCurvePage), 1000 * kCurvePage);
  EXPECT_EQ(curve.miss_bytes_at(999 * kCurvePage), std::nullopt);
}

}  // namespace
}  // namespace readshim
