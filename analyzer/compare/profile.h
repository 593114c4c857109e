#pragma once

#include <array>

#include "analyzer/advice/effect.h"
#include "analyzer/compare/workload.h"

namespace readshim {

// What one untimed, logged run of an arm showed.
struct Profile {
  Effect effect;
  Failure failure;        // if it did not run to a good end
  Amount read_bytes;      // unknown if it failed, or was not traced
  Amount work_bytes;      // those, and the bytes touched through mappings; unknown too if much was not seen
  Seen seen = Seen::all;  // of its reads
  double wall_seconds = 0;
  uint64_t read_calls = 0;
  uint64_t direct_bytes = 0;
  uint64_t loaded_bytes = 0;
  uint64_t copy_memory_bytes = 0;
  uint64_t own_touched_bytes = 0;  // of the files whose cache state is set; a lower bound without page counts
  std::optional<uint64_t> mapped_bytes;
  Amount mapping_touched_bytes;
  Amount touched_bytes;
  uint64_t mapping_work_bytes = 0;     // see Figures::mapping_work()
  std::optional<uint64_t> read_chars;  // the kernel's count, which timed runs have too
  size_t processes = 0;
  bool has_uncounted_processes = false;  // whose usage the kernel discarded, since nobody waited for them
  Histogram latency_ns;
  std::map<std::string, double> read_seconds;  // of the busiest files
  std::vector<FileNames> modified_files;
  std::string modified_input;  // the busiest of those that hold its data; empty if there is none
  bool is_client = false;      // it connects to something, and reads next to nothing itself
  Findings findings;

  Amount latency_at(double q) const {
    return latency_ns.count() > 0 ? Amount(latency_ns.quantile(q)) : Amount();
  }
};

// Only the baseline's profile counts mapped pages, so an arm's takes them from `baseline`.
Profile make_profile(const RunResult& run, const Profile* baseline = nullptr);

}  // namespace readshim
