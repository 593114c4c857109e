#include "analyzer/analysis/counting/histogram.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace readshim {

uint64_t Histogram::value_of(size_t bucket) {
  if (bucket < 2U << kFineBits) return bucket;
  const size_t shift = (bucket >> kFineBits) - 1;
  return (bucket - (shift << kFineBits)) << shift;
}

void Histogram::add_outside(uint64_t value, uint64_t times) {
  constexpr size_t kFew = 64;
  if (buckets_.empty() && times == 1 && few_.size() < kFew) {
    few_.insert(std::ranges::upper_bound(few_, value), value);
    return;
  }
  const size_t first = bucket_of(smallest_);
  if (!buckets_.empty()) buckets_.insert(buckets_.begin(), first_bucket_ - first, 0);
  first_bucket_ = first;
  buckets_.resize(bucket_of(largest_) - first + 1);
  buckets_[bucket_of(value) - first] += times;
  for (const uint64_t earlier : std::exchange(few_, {})) ++buckets_[bucket_of(earlier) - first];
}

void Histogram::for_each(const std::function<void(uint64_t, uint64_t)>& visit) const {
  for (const uint64_t value : few_) visit(value, 1);
  for (size_t i = 0; i < buckets_.size(); ++i) {
    if (buckets_[i] > 0) visit(std::clamp(value_of(first_bucket_ + i), smallest_, largest_), buckets_[i]);
  }
}

void Histogram::merge(const Histogram& other) {
  other.for_each([&](uint64_t value, uint64_t times) { add(value, times); });
  largest_ = std::max(largest_, other.largest_);
}

uint64_t Histogram::quantile(double q) const {
  const auto rank = std::max<uint64_t>(1, static_cast<uint64_t>(std::ceil(q * static_cast<double>(count_))));
  uint64_t seen = 0;
  uint64_t found = 0;
  for_each([&](uint64_t value, uint64_t times) {
    if (seen < rank) found = value;
    seen += times;
  });
  return found;
}

std::array<uint64_t, 65> Histogram::by_power_of_two() const {
  std::array<uint64_t, 65> counts{};
  for_each([&](uint64_t value, uint64_t times) { counts[std::bit_width(value)] += times; });
  return counts;
}

}  // namespace readshim
