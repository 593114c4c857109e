// The ways of reading that findings point out and that `compare` chooses its arms by.
#pragma once

#include <functional>
#include <string>

#include "analyzer/analysis/summary/summary.h"

namespace readshim {

// The program's own files that pass a test, added up.
struct FileGroup {
  FileGroup(const Summary& summary, const std::function<bool(const FileSummary&)>& test);

  // Printable: "/data/a.db", or "/data/1.sst and 7 other files".
  std::string name() const;

  std::vector<const FileSummary*> files;
  uint64_t count = 0;  // more than those, if some are folded
  Figures sum;
};

double mean_read(const Figures& figures);
bool was_warm(const FileSummary& file);
bool was_cold(const FileSummary& file);
bool is_read_in_small_steps(const FileSummary& file);
bool is_read_at_random(const FileSummary& file);
// Mostly by sendfile and its kin, which no strategy can serve.
bool is_copied_in_kernel(const FileSummary& file);

// Policies worth comparing for this program, beyond mmap and direct.
std::vector<std::string> suggest_policies(const Summary& summary, bool cold);

}  // namespace readshim
