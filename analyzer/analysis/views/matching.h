// Which files of one run stand for which of another, although their folders or their numbers differ.
#pragma once

#include "analyzer/analysis/summary/summary.h"

namespace readshim {

// Of one run's part in a match. Far smaller than Figures, since there may be one for each of a million files.
struct Amounts {
  uint64_t files = 0;
  uint64_t read_calls = 0;
  uint64_t read_bytes = 0;
  uint64_t mapped_bytes = 0;
  Amount touched_bytes = 0;
  Quantity read_seconds = 0;

  void add(const Amounts& other);
};

struct Match {
  std::array<std::string, 2> names;  // old, new; empty for a run that has no such file
  std::array<Amounts, 2> amounts = {};

  const std::string& name() const { return names[1].empty() ? names[0] : names[1]; }
};

struct Matches {
  std::vector<Match> files;  // a file, or all those that differ only in their numbers
  std::vector<Match> groups;
};

// The largest change in bytes first.
Matches match_files(const Summary& old_run, const Summary& new_run);

}  // namespace readshim
