// The pages that were used last, in order of use.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <vector>

namespace readshim {

// Each use takes the next slot, and makes the page's earlier one stale. A page's depth in the stack is then
// the number of slots after its own that are not stale.
class LruStack {
 public:
  static constexpr uint32_t kDepth = 1 << 15;

  // Puts the page on top. Returns how many other pages were used since its last use, or kDepth if that is
  // kDepth or more, or it had none. Keys must be well mixed.
  uint32_t use(uint64_t key);
  void prefetch(uint64_t key) const { __builtin_prefetch(table_.data() + home_of(key)); }
  // Whether it has ever held more than kDepth pages, so that a page at kDepth may have been used before.
  bool has_overflowed() const { return has_overflowed_ || pages_ > kDepth; }

 private:
  static constexpr uint64_t kSlotMask = (1 << 18) - 1;

  size_t home_of(uint64_t key) const { return (key >> 32) * table_.size() >> 32; }
  uint64_t& entry_for(uint64_t key);
  uint32_t count_below(uint32_t slot) const;
  void take_out(uint32_t slot);
  void compact();

  std::vector<uint64_t> table_;  // by open addressing: most of a key, and below that its slot + 1
  std::vector<uint64_t> stale_;  // a bit for each slot
  // For each word, for each 16 words and for each 256: the stale slots before it, within the next larger
  // unit.
  std::vector<std::array<uint16_t, 16>> by_word_;
  std::array<std::array<uint16_t, 16>, 8> by_16_words_{};
  std::array<uint32_t, 8> by_256_words_{};
  uint32_t next_ = 0;
  uint32_t pages_ = 0;
  bool has_overflowed_ = false;
};

}  // namespace readshim
