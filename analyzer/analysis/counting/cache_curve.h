// How many bytes of a program's reads would miss a cache of each size, if it dropped the page used longest
// ago.
//
// A read hits if fewer pages than the cache holds were used since that page's last use, so one pass that
// finds those depths answers for all sizes. Memory is bounded by sampling pages, as in SHARDS (Waldspurger
// and others, FAST 2015), at several rates at once:
//
//   level 0   every page        depths up to 128 MiB, exactly
//   level 1   1 page in 4       up to 512 MiB
//   level 2   1 page in 16      up to 2 GiB, and so on
//
// Each level's pages are among those of the level before, and it shares out the uses that were too deep for
// that one. So a small hot set is measured exactly, however much else is read.
#pragma once

#include <array>
#include <optional>
#include <vector>

#include "analyzer/analysis/counting/lru_stack.h"

namespace readshim {

struct CacheCurve {
  static constexpr double kNeededShare = 0.99;
  struct Point {
    uint64_t cache_bytes = 0;
    uint64_t miss_bytes = 0;
  };

  std::vector<Point> points;    // by size, up to where only first uses miss
  uint64_t repeated_bytes = 0;  // of the pages that were read again
  uint64_t need_bytes = 0;      // the smallest size that serves kNeededShare of those
  uint64_t mapping_bytes = 0;   // part of every size, of every miss and of the need
  // Pages that were used for the first time by the last quarter of the reads that jump about. A scan is left
  // out, since it does not come back to its pages.
  uint64_t late_new_bytes = 0;
  bool is_sampled = false;

  // Repeated use of a mapping is not seen, so all that was touched is taken to be needed.
  void add_mappings(uint64_t touched_bytes);
  // At the largest point that fits in that size, if any does.
  std::optional<uint64_t> miss_bytes_at(uint64_t cache_bytes) const;
};

class CurveMeter {
 public:
  static constexpr uint64_t kPage = 4096;

  // Call in order of time. A read that is not counted only fills the cache.
  void read(uint32_t file, uint64_t offset, uint64_t bytes, bool is_counted = true);
  CacheCurve finish();

 private:
  static constexpr size_t kLevels = 12;
  static constexpr size_t kBuckets = size_t{16} * 40;

  struct Counts {
    uint64_t uses = 0;  // that were too deep for all the levels before
    uint64_t too_deep = 0;
  };

  struct Level {
    LruStack stack;
    std::vector<uint64_t> hits;  // by the bucket of their depth
    Counts all, jumping;
  };

  struct Use {
    uint64_t key = 0;
    uint8_t levels = 0;  // that sample its page
    bool is_counted = false;
    bool is_jump = false;  // its read did not start where the file's last one ended
  };

  void enqueue(uint64_t file_key, uint64_t page, bool is_counted, bool is_jump);
  void apply(Use use);
  double first_uses_by_jumps() const;
  double late_first_uses() const;

  std::array<Level, kLevels> levels_;
  // Uses wait here while the processor fetches their entries.
  std::array<Use, 16> queue_;
  size_t queued_ = 0;
  std::vector<uint64_t> last_ends_;  // by file
  // The uses by jumps so far, and the first uses among them, each time that they had grown by a
  // thirty-second.
  std::vector<std::pair<uint64_t, double>> history_{{0, 0}};
};

}  // namespace readshim
