#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "shim/abi/trace_format.h"

namespace readshim {

// Memory that the sets of one analysis share.
struct SetBudget {
  int64_t bytes_left = int64_t{96} << 20;
};

// A set of file offsets: a list of extents, and a bitmap once they are dense enough for that to be smaller.
// When its budget runs out, it rounds outwards to larger units and says so.
class ByteSet {
 public:
  explicit ByteSet(SetBudget* budget = nullptr) : budget_(budget) {}

  void add(uint64_t begin, uint64_t end) {
    if (begin >= end || bitmap_.try_add(begin, end)) return;
    if (!extents_.empty() && begin <= extents_.back().end && begin >= extents_.back().begin) {
      extents_.back().end = std::max(extents_.back().end, end);
      return;
    }
    extents_.push_back({begin, end});
    if (extents_.size() >= compact_at_) compact();
  }
  void add(const ByteSet& other);
  // Adds the parts of a range that are not in `holes`, which must be sorted and disjoint.
  void add_except(abi::Extent range, const std::vector<abi::Extent>& holes);

  // Visits disjoint extents in order.
  void for_each(const std::function<void(uint64_t, uint64_t)>& visit) const;
  std::vector<abi::Extent> extents() const;
  // The number of members below `limit`.
  uint64_t size(uint64_t limit = UINT64_MAX) const;
  bool empty() const { return extents_.empty() && bitmap_.words.empty(); }
  bool is_rounded() const { return rounded_; }

 private:
  struct Bitmap {
    std::vector<uint64_t> words;
    unsigned shift = 0;  // a bit stands for 1 << shift bytes
    bool rounds = false;

    uint64_t span() const { return words.size() << 6 << shift; }
    bool try_add(uint64_t begin, uint64_t end) {
      const uint64_t mask = (uint64_t{1} << shift) - 1;
      const bool fits = end <= span() && (end - begin) >> shift <= 1U << 16;
      if (!fits || (!rounds && ((begin | end) & mask) != 0)) return false;
      set(begin >> shift, (end + mask) >> shift);
      return true;
    }
    void set(uint64_t first, uint64_t end) {
      for (uint64_t word = first / 64; word * 64 < end; ++word) {
        const uint64_t from_first = word == first / 64 ? ~uint64_t{0} << first % 64 : ~uint64_t{0};
        words[word] |= from_first & (word == end / 64 ? (uint64_t{1} << end % 64) - 1 : ~uint64_t{0});
      }
    }
    // The first bit from `bit` on that has this value, or the number of bits.
    uint64_t find(uint64_t bit, bool value) const;
  };

  void merge_extents() const;
  void compact();
  void rebuild(unsigned shift, uint64_t span, bool rounds);

  SetBudget* budget_;
  mutable std::vector<abi::Extent> extents_;
  mutable size_t merged_ = 0;  // a prefix of extents_ that is sorted
  Bitmap bitmap_;
  size_t compact_at_ = 256;
  int64_t charged_ = 0;
  bool rounded_ = false;
};

// Keeps `extents` sorted and disjoint.
void insert_extent(std::vector<abi::Extent>& extents, abi::Extent added);

}  // namespace readshim
