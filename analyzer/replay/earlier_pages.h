// The pages of one open file that a process used before the window. Had it mapped the file, it would have
// paid their faults by then, so a replay of the window maps them off the clock.
#pragma once

#include <unordered_map>

#include "analyzer/replay/script.h"

namespace readshim {

class EarlierPages {
 public:
  bool empty() const { return blocks_.empty(); }

  void add(uint64_t offset, uint64_t length) {
    for (uint64_t block = offset / kBlock; block * kBlock < offset + length; ++block)
      blocks_.try_emplace(block);
  }

  // Calls visit(offset) for those of them in this range, but only once for each.
  template <class Visit>
  void take(uint64_t offset, uint64_t length, Visit visit) {
    for (uint64_t at = offset / kScriptPage * kScriptPage; at < offset + length && !empty();
         at += kScriptPage) {
      const auto block = blocks_.find(at / kBlock);
      const unsigned bit = 1U << (at % kBlock / kScriptPage);
      if (block == blocks_.end() || (block->second & bit) != 0) continue;
      block->second |= bit;
      visit(at);
    }
  }

 private:
  // By default, a fault maps at least the cached pages of a block of this size.
  static constexpr uint64_t kBlock = 64 << 10;

  std::unordered_map<uint64_t, unsigned> blocks_;  // a bit for each page that has been taken
};

}  // namespace readshim
