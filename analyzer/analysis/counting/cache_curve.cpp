#include "analyzer/analysis/counting/cache_curve.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <utility>

#include "analyzer/base/units.h"

namespace readshim {
namespace {

// The finalizer of SplitMix64.
uint64_t mix(uint64_t value) {
  value = (value ^ value >> 30) * 0xbf58476d1ce4e5b9;
  value = (value ^ value >> 27) * 0x94d049bb133111eb;
  return value ^ value >> 31;
}

// Of each four neighbours that reached a level, exactly one goes on. That varies less than a toss for each.
bool goes_beyond(size_t level, uint64_t file_key, uint64_t page) {
  const uint64_t place = page >> 2 * level;
  return place % 4 == mix(~file_key + (place / 4 << 4 | level)) % 4;
}

// Sixteen for each doubling.
size_t bucket_of(uint64_t depth) {
  const auto shift = static_cast<size_t>(std::bit_width(depth >> 5));
  return 16 * shift + (depth >> shift);
}

uint64_t least_depth_in(size_t bucket) {
  return bucket < 32 ? bucket : (16 + bucket % 16) << (bucket / 16 - 1);
}

uint64_t in_bytes(double pages) { return static_cast<uint64_t>(std::llround(pages)) * CurveMeter::kPage; }

}  // namespace

void CacheCurve::add_mappings(uint64_t touched_bytes) {
  mapping_bytes += touched_bytes;
  need_bytes += touched_bytes;
  for (Point& point : points) point = {point.cache_bytes + touched_bytes, point.miss_bytes + touched_bytes};
}

std::optional<uint64_t> CacheCurve::miss_bytes_at(uint64_t cache_bytes) const {
  const auto beyond = std::ranges::upper_bound(points, cache_bytes, {}, &Point::cache_bytes);
  return beyond != points.begin() ? std::optional((beyond - 1)->miss_bytes) : std::nullopt;
}

void CurveMeter::read(uint32_t file, uint64_t offset, uint64_t bytes, bool is_counted) {
  if (file >= last_ends_.size()) last_ends_.resize(file + size_t{1});
  // Going on within a page is not reading it again.
  const bool is_jump = offset != last_ends_[file];
  const uint64_t first = (offset + (is_jump ? 0 : kPage - 1)) / kPage;
  last_ends_[file] = offset + bytes;
  const uint64_t file_key = mix(file + uint64_t{1});
  for (uint64_t page = first; page * kPage < offset + bytes; ++page)
    enqueue(file_key, page, is_counted, is_jump);
}

void CurveMeter::enqueue(uint64_t file_key, uint64_t page, bool is_counted, bool is_jump) {
  Use use{mix(file_key + page), 1, is_counted, is_jump};
  levels_[0].stack.prefetch(use.key);
  while (use.levels < kLevels && goes_beyond(use.levels - 1, file_key, page))
    levels_[use.levels++].stack.prefetch(use.key);
  apply(std::exchange(queue_[queued_++ % queue_.size()], use));
}

void CurveMeter::apply(Use use) {
  bool is_counted = use.is_counted;
  for (size_t i = 0; i < use.levels; ++i) {
    Level& level = levels_[i];
    const uint64_t depth = level.stack.use(use.key);
    if (is_counted) {
      ++level.all.uses;
      level.jumping.uses += use.is_jump ? 1 : 0;
      is_counted = depth == LruStack::kDepth;
      if (is_counted) {
        ++level.all.too_deep;
        level.jumping.too_deep += use.is_jump ? 1 : 0;
      } else {
        // It was too deep for the level before, whatever this sample says.
        const uint64_t least = i > 0 ? LruStack::kDepth / 4 : 0;
        level.hits.resize(kBuckets);
        ++level.hits[bucket_of(std::max(depth, least) << 2 * i)];
      }
    }
  }
  const uint64_t jumps = levels_[0].jumping.uses;
  if (jumps > history_.back().first + history_.back().first / 32)
    history_.emplace_back(jumps, first_uses_by_jumps());
}

double CurveMeter::first_uses_by_jumps() const {
  auto first_uses = static_cast<double>(levels_[0].jumping.uses);
  for (const Level& level : levels_) {
    if (level.jumping.uses == 0) break;
    first_uses *= units::ratio(level.jumping.too_deep, level.jumping.uses);
    if (!level.stack.has_overflowed()) break;
  }
  return first_uses;
}

double CurveMeter::late_first_uses() const {
  const auto then = std::ranges::lower_bound(history_, levels_[0].jumping.uses / 4 * 3, {},
                                             &std::pair<uint64_t, double>::first);
  return then != history_.end() ? std::max(0.0, first_uses_by_jumps() - then->second) : 0;
}

CacheCurve CurveMeter::finish() {
  for (size_t i = 0; i < queue_.size(); ++i) apply(std::exchange(queue_[queued_++ % queue_.size()], {}));
  CacheCurve curve;
  std::array<double, kBuckets> hits{};
  const auto all_uses = static_cast<double>(levels_[0].all.uses);
  double first_uses = all_uses;
  for (const Level& level : levels_) {
    if (level.all.uses == 0) break;
    const double weight = first_uses / static_cast<double>(level.all.uses);
    for (size_t i = 0; i < level.hits.size(); ++i) hits[i] += weight * static_cast<double>(level.hits[i]);
    first_uses = weight * static_cast<double>(level.all.too_deep);
    if (!level.stack.has_overflowed()) break;
    curve.is_sampled = true;
  }
  const double repeats = all_uses - first_uses;
  curve.repeated_bytes = in_bytes(repeats);
  curve.late_new_bytes = in_bytes(late_first_uses());
  constexpr uint64_t kSmallestCache = 64 * units::kKiB;
  double missed = repeats;
  for (size_t i = 0; i < kBuckets; ++i) {
    const uint64_t size = least_depth_in(i + 1) * kPage;
    const bool was_short = repeats >= 0.5 && missed > (1 - CacheCurve::kNeededShare) * repeats;
    missed -= hits[i];
    if (was_short) curve.need_bytes = size;
    if (size < kSmallestCache) continue;
    curve.points.push_back({size, in_bytes(first_uses + std::max(missed, 0.0))});
    if (missed < 0.5) break;
  }
  return curve;
}

}  // namespace readshim
