#pragma once

#include <array>

#include "analyzer/advice/effect.h"
#include "analyzer/compare/workload.h"

namespace readshim {

// What one untimed, logged run of an arm showed.
struct Profile {
  Effect effect;
  bool is_whole = false;  // the program was traced, and ran to a good end
  std::string failure;    // if it did not; see RunResult::failure
  bool missed_much = false;
  double wall_seconds = 0;
  uint64_t read_bytes = 0;
  uint64_t read_calls = 0;
  uint64_t direct_bytes = 0;
  uint64_t loaded_bytes = 0;
  uint64_t load_memory_bytes = 0;
  uint64_t own_touched_bytes = 0;  // of the files whose cache state is set; a lower bound without page counts
  std::optional<uint64_t> mapped_bytes;
  std::optional<uint64_t> mapping_touched_bytes;
  std::optional<uint64_t> touched_bytes;
  Accuracy touched_accuracy = Accuracy::exact;
  Accuracy work_accuracy = Accuracy::exact;
  uint64_t mapping_work_bytes = 0;     // see mapping_work()
  std::optional<uint64_t> read_chars;  // the kernel's count, which timed runs have too
  size_t processes = 0;
  bool has_uncounted_processes = false;  // whose usage the kernel discarded, since nobody waited for them
  std::optional<std::array<uint64_t, 3>> latency_ns;  // p50, p95, p99
  std::map<std::string, double> read_seconds;         // of the busiest files
  std::vector<FileNames> modified_files;
  std::string modified_input;  // the busiest of those that hold its data; empty if there is none
  bool is_client = false;      // it connects to something, and reads next to nothing itself
  std::optional<Policy> with_fewer_fallbacks;
  std::vector<Finding> caveats;

  // Read, plus touched through mappings. Nothing if much of it was not seen.
  std::optional<uint64_t> work_bytes() const;
};

// Only the baseline's profile counts mapped pages, so an arm's takes them from `baseline`.
Profile make_profile(const RunResult& run, const Profile* baseline = nullptr);

}  // namespace readshim
