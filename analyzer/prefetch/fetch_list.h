// What a prefetch asks the kernel for: each page that a trace touched, once, in order of first use.
#pragma once

#include "analyzer/advice/finding.h"
#include "analyzer/analysis/summary/summary.h"

namespace readshim {

struct FetchList {
  // The kernel cuts a request to read ahead down to the larger of the device's read-ahead and its largest
  // transfer. Hardly any device has both below this.
  static constexpr uint64_t kLongestRequest = 128 * units::kKiB;

  struct Request {
    uint64_t offset;
    uint32_t length;
    uint32_t file;  // in `paths`
  };
  struct LeftOut {
    std::string path;
    std::string reason;
    uint64_t bytes = 0;
  };

  std::vector<std::string> paths;
  std::vector<Request> requests;
  uint64_t bytes = 0;
  uint64_t own_bytes = 0;            // of those, the ones that are not of the system's files
  bool has_untouched_pages = false;  // perhaps, since the trace has only a bound for the pages of a mapping

  std::vector<LeftOut> left_out;  // the most bytes first
  uint64_t limit_bytes = 0;
  uint64_t bytes_past_limit = 0;  // which were used last
  uint64_t direct_bytes = 0;      // that the program read with O_DIRECT
  uint64_t unplaced_bytes = 0;    // that it read, where the trace does not say
  bool lacks_mappings = false;    // whose touched pages are unknown
  bool lacks_reads = false;       // that the trace did not see

  // A warning for each kind of thing that is not in the list.
  Findings omissions() const;
};

struct FetchChoice {
  FileFilter filter = {};  // that the summary was made with
  bool takes_system_files = true;
  bool takes_changed_files = false;
  uint64_t limit_bytes = UINT64_MAX;
};

FetchList list_fetches(const Summary& summary, const FetchChoice& choice);

// How much of this much free memory a prefetch may fill. The rest is for the program, and for the cache that
// others have.
constexpr uint64_t share_for_prefetch(uint64_t free_bytes) { return free_bytes / 4 * 3; }

}  // namespace readshim
