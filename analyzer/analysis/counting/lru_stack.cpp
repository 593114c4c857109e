#include "analyzer/analysis/counting/lru_stack.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <utility>

namespace readshim {
namespace {

// With no branch, and unrolled, this is a few vector instructions.
template <class Count, size_t kSize>
[[gnu::always_inline]] inline void count_after(std::array<Count, kSize>& counts, uint32_t index) {
  static constexpr auto kZerosThenOnes = [] {
    std::array<Count, 2 * kSize> steps{};
    std::fill(steps.begin() + kSize, steps.end(), 1);
    return steps;
  }();
  std::array<Count, kSize> more;
  std::memcpy(&more, &kZerosThenOnes[kSize - 1 - index], sizeof more);
#pragma GCC unroll 16
  for (size_t i = 0; i < kSize; ++i) counts[i] += more[i];
}

}  // namespace

uint32_t LruStack::use(uint64_t key) {
  if (next_ == table_.size() || pages_ * size_t{2} >= table_.size()) [[unlikely]]
    compact();
  uint64_t& entry = entry_for(key);
  uint32_t depth = kDepth;
  if (entry != 0) {
    const auto slot = static_cast<uint32_t>((entry & kSlotMask) - 1);
    depth = --pages_ - count_below(slot);
    take_out(slot);
  }
  ++pages_;
  entry = (key & ~kSlotMask) | ++next_;
  return std::min(depth, kDepth);
}

inline uint64_t& LruStack::entry_for(uint64_t key) {
  size_t at = home_of(key);
  while (table_[at] != 0 && (table_[at] ^ key) > kSlotMask) at = (at + 1) & (table_.size() - 1);
  return table_[at];
}

// Of the slots that are not stale.
inline uint32_t LruStack::count_below(uint32_t slot) const {
  const uint32_t word = slot / 64;
  const auto in_word = static_cast<uint32_t>(std::popcount(stale_[word] & ((uint64_t{1} << slot % 64) - 1)));
  return slot - in_word - by_word_[word / 16][word % 16] - by_16_words_[word / 256][word / 16 % 16] -
         by_256_words_[word / 256];
}

inline void LruStack::take_out(uint32_t slot) {
  stale_[slot / 64] |= uint64_t{1} << slot % 64;
  const uint32_t word = slot / 64;
  count_after(by_word_[word / 16], word % 16);
  count_after(by_16_words_[word / 256], word / 16 % 16);
  count_after(by_256_words_, word / 256);
}

// Keeps the top of the stack, in the first quarter of the slots.
void LruStack::compact() {
  has_overflowed_ = has_overflowed();
  const uint32_t too_deep = pages_ - std::min(pages_, kDepth);
  next_ = pages_ -= too_deep;
  const size_t slots = size_t{4} * std::bit_ceil(std::max(pages_, 256U));
  std::vector<uint64_t> old = std::exchange(table_, std::vector<uint64_t>(slots));
  std::erase(old, 0);
  for (const uint64_t entry : old) {
    const uint32_t rank = count_below(static_cast<uint32_t>((entry & kSlotMask) - 1));
    if (rank >= too_deep) entry_for(entry) = (entry & ~kSlotMask) | (rank - too_deep + 1);
  }
  stale_.assign(slots / 64, 0);
  by_word_.assign(slots / 64 / 16, {});
  by_16_words_ = {};
  by_256_words_ = {};
}

}  // namespace readshim
