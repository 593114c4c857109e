#pragma once

#include <array>

#include "analyzer/advice/effect.h"
#include "analyzer/advice/engines.h"
#include "analyzer/compare/workload.h"

namespace readshim {

// What a run did with the program's own files. Of a server, under its load.
struct FileWork {
  uint64_t bytes = 0;           // read, or touched for the first time
  uint64_t distinct_bytes = 0;  // of those
  uint64_t mapped_bytes = 0;    // the most that it can have used through mappings, again and again
  double seconds = 0;
};

// What one untimed, logged run of an arm showed.
struct Profile {
  Effect effect;
  Failure failure;        // if it did not run to a good end
  Amount read_bytes;      // unknown if it failed, or was not traced
  Amount work_bytes;      // those, and the bytes touched through mappings; unknown too if much was not seen
  Seen seen = Seen::all;  // of its reads
  double wall_seconds = 0;
  double read_share_of_cpu = 0;  // the time in reads of its own files; 0 if unknown
  uint64_t read_calls = 0;
  uint64_t direct_bytes = 0;
  uint64_t loaded_bytes = 0;
  Amount copy_memory_bytes = 0;
  std::optional<FileWork> file_work;  // unknown if it failed, or much was not seen
  std::string uncounted_file;         // see Resources
  uint64_t own_touched_bytes = 0;  // of the files whose cache state is set; a lower bound without page counts
  std::optional<uint64_t> mapped_bytes;
  Amount mapping_touched_bytes;
  std::optional<uint64_t> touched_in_scope;  // of those; see MappingWork
  Amount touched_bytes;
  MappingWork mapping_work;
  std::optional<uint64_t> read_chars;  // the kernel's count, which timed runs have too
  size_t processes = 0;
  bool has_uncounted_processes = false;  // whose usage the kernel discarded, since nobody waited for them
  Histogram latency_ns;
  std::map<std::string, double> read_seconds;  // of the busiest files
  std::vector<FileNames> modified_files;
  std::string modified_input;  // the busiest of those that hold its data; empty if there is none
  bool is_client = false;      // it connects to something, and reads next to nothing itself
  Engine engine = Engine::unknown;
  uint64_t own_size = 0;           // of all its own files
  bool cache_was_filling = false;  // it was still coming upon new pages as it ended
  Findings findings;
  // Why ptrace could not find the files that the shim missed. Empty if it did, or was not needed.
  std::string why_not_by_ptrace;

  Amount latency_at(double q) const {
    return latency_ns.count() > 0 ? Amount(latency_ns.quantile(q)) : Amount();
  }
};

// Only the baseline's profile counts mapped pages, so an arm's takes them from `baseline`.
Profile make_profile(const RunResult& run, const Profile* baseline = nullptr);

}  // namespace readshim
