// What `preread` did with the program's mappings, and which it could be tried on.
#pragma once

#include "analyzer/analysis/summary/summary.h"

namespace readshim {

// The program's files that a `preread` rule took.
FileSet preread_files(const Summary& summary);

// Loaded, and not put back afterwards.
uint64_t kept_bytes(const Figures& figures);
// Of the bytes that `preread` was offered.
double kept_share(const Figures& figures);
// The part of `mapping_bytes`, the work done through mappings, that copies served.
uint64_t copied_work(const Summary& summary, uint64_t mapping_bytes);

// Read-only mappings that are mostly used, if they are large enough to matter and small enough to load.
FileSet worth_copying(const Summary& summary);
// A `preread` policy of one rule, adjusted so that it takes these files. Nothing if it cannot.
std::optional<Policy> fit_to_mappings(const Policy& policy, const FileSet& group);

}  // namespace readshim
