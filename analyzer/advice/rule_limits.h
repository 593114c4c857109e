// What keeps a rule from a file's reads: the name that they came by, or where the file is kept.
#pragma once

#include "analyzer/analysis/summary/summary.h"

namespace readshim {

// Reads of files that a glob matches by one name, made under another.
struct MissedByName {
  uint64_t bytes = 0;             // at least
  std::string cause;              // printable, with no full stop
  std::optional<Policy> instead;  // takes those names too
};
MissedByName missed_by_name(const Summary& summary);

// What the user must give before the rule would serve most of the work on these files, the busiest first.
Assurances assurances_needed(const abi::Rule& rule, const std::vector<const FileSummary*>& files);
// A file that the policy would take and that changed during the run, so that `stable` may not be true of it.
const FileSummary* find_changed_input(const Summary& summary, const Policy& policy);

}  // namespace readshim
