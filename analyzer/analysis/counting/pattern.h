// In what order a file is used.
//
// Uses that follow on from each other make a *run*, and a file may have many runs under way at once, as when
// several columns are read in turn. A long run is a scan. A short one is a record, and what counts is where
// it lies from the record before it: just below that, as far from it as the last time, or anywhere.
#pragma once

#include <algorithm>
#include <cstdint>
#include <string>
#include <vector>

#include "analyzer/base/figure.h"

namespace readshim {

// Of the reads that have a record and returned data, or of the first touches of mappings.
struct Pattern {
  enum class Kind : uint8_t { none, sequential, strided, random, backward, mixed };

  // Each use is counted by the run that it is in.
  uint64_t sequential = 0;
  uint64_t strided = 0;
  uint64_t random = 0;
  uint64_t backward = 0;
  uint64_t page_aligned = 0;
  uint64_t short_runs = 0;
  uint64_t short_run_bytes = 0;
  uint64_t stride = 0;   // from the start of one strided run to that of the next
  uint64_t streams = 0;  // the most scans of one file that took turns

  void add(const Pattern& other);
  uint64_t reads() const { return sequential + strided + random + backward; }
  Kind kind() const;
  bool is_sequential() const { return kind() == Kind::sequential; }
  bool is_random() const { return kind() == Kind::random; }
  double run_bytes() const { return units::ratio(short_run_bytes, short_runs); }
  std::string name() const;  // empty without reads
  // "at random, in runs of 147 KiB". `of_runs` says how sure their length is.
  std::string in_words(Accuracy of_runs = Accuracy::exact) const;
};

class RunFinder {
 public:
  // Two steps that differ by no more than `tolerance` are the same stride.
  explicit RunFinder(uint64_t file_size = 0, uint64_t tolerance = 0)
      : file_size_(file_size), tolerance_(tolerance) {}

  void add(uint64_t offset, uint64_t length) {
    ++uses_;
    if (latest_ < runs_.size() && runs_[latest_].end == offset) {
      extend(runs_[latest_], offset, length);
    } else {
      add_after_jump(offset, length);
    }
  }
  Pattern finish();

 private:
  struct Run {
    uint64_t last = 0;  // where its latest use began
    uint64_t end = 0;
    uint64_t start = 0;
    uint64_t uses = 0;
    uint64_t used_at = 0;  // by the count of all uses
    uint64_t step = 0;     // from the start of the run before it; wraps around if that lies above
    uint32_t streams = 1;
    bool is_in_stride = false;
    bool was_resumed = false;  // since it was last passed over for replacement
  };

  void extend(Run& run, uint64_t offset, uint64_t length) const {
    run.last = offset;
    run.end = std::max(run.end, offset + length);
    run.used_at = uses_;
    ++run.uses;
  }
  void add_after_jump(uint64_t offset, uint64_t length);
  void resume(size_t index, uint64_t offset, uint64_t length);
  void count(const Run& run, bool is_scan);
  bool is_long(const Run& run) const;

  uint64_t file_size_;
  uint64_t tolerance_;
  std::vector<Run> runs_;
  size_t latest_ = 0;
  size_t next_to_go_ = 0;
  uint64_t uses_ = 0;
  uint64_t last_start_ = 0;
  uint64_t last_step_ = 0;  // between the starts of runs
  uint64_t last_jump_ = 0;  // between uses
  Pattern pattern_;
};

}  // namespace readshim
