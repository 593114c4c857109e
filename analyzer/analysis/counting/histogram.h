#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <functional>
#include <vector>

namespace readshim {

// Counts values in 32 buckets for each power of two, so that a quantile is within 1.6% of the truth.
class Histogram {
 public:
  void add(uint64_t value, uint64_t times = 1) {
    const size_t index = bucket_of(value) - first_bucket_;
    count_ += times;
    largest_ = std::max(largest_, value);
    smallest_ = std::min(smallest_, value);
    if (index < buckets_.size()) [[likely]] {
      buckets_[index] += times;
    } else {
      add_outside(value, times);
    }
  }
  void merge(const Histogram& other);

  uint64_t count() const { return count_; }
  uint64_t largest() const { return largest_; }
  // Nearest rank. The histogram must not be empty.
  uint64_t quantile(double q) const;
  // Counts of 0, 1, 2-3, 4-7 and so on.
  std::array<uint64_t, 65> by_power_of_two() const;

 private:
  static constexpr unsigned kFineBits = 5;

  // Rounds to the nearest bucket, so that round numbers such as 4096 are the middle of theirs.
  static size_t bucket_of(uint64_t value) {
    value = std::min(value, uint64_t{1} << 62);
    if (value < 2U << kFineBits) return value;
    const unsigned shift = std::bit_width(value) - 1 - kFineBits;
    return (size_t{shift} << kFineBits) + ((value + (uint64_t{1} << (shift - 1))) >> shift);
  }
  static uint64_t value_of(size_t bucket);
  void add_outside(uint64_t value, uint64_t times);
  void for_each(const std::function<void(uint64_t value, uint64_t times)>& visit) const;

  std::vector<uint64_t> buckets_;
  size_t first_bucket_ = 0;
  std::vector<uint64_t> few_;  // sorted; most files have a handful of reads, which need no buckets
  uint64_t count_ = 0;
  uint64_t largest_ = 0;
  uint64_t smallest_ = UINT64_MAX;
};

}  // namespace readshim
