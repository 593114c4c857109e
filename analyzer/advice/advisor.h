// What is worth trying on which files. One table, in advisor.cpp, has every policy that readshim comes up
// with by itself: findings cite its rows, `compare` and `replay` take the first few that apply, and `tune`
// takes all.
#pragma once

#include "analyzer/advice/conditions.h"
#include "analyzer/analysis/summary/summary.h"

namespace readshim {

// Names for the rows that are cited.
enum class Idea : uint8_t {
  unnamed,
  use_cache,
  map_reads,
  map_scatter,
  map_small_files,
  map_in_windows,
  read_directly,
  scan_directly,
  drop_behind,
  buffer_small_reads,
  hint_scan,
  hint_scatter,
  drop_mapping_hint,
  hint_scanned_mapping,
  hint_scattered_mapping,
  prefetch_mapping,
  copy_mapping,
  copy_mapping_directly
};

struct Advice {
  Idea idea;
  unsigned use;     // the bits of the uses that it is for
  unsigned needs;   // the traits that must all hold
  unsigned unless;  // and those of which none may
  const char* policy;
  const char* reason;
};
const Advice& advice_for(Idea idea);

// A group of files that takes enough of a run's time for a policy to matter.
struct Prospect {
  const Group* group;
  FileSet files;
  double seconds;  // that one run spends on them
  bool is_short_of_memory;
  std::vector<const Advice*> advice;  // the likeliest first
};

// The costliest first. `profile` counts mapped pages, and `timed` is of a run under these conditions.
std::vector<Prospect> find_prospects(const Summary& profile, const Summary& timed,
                                     const Conditions& conditions);
// `mmap` and `direct`, which people come to compare whatever the program; then the likeliest few others.
std::vector<const Advice*> first_advice(const std::vector<Prospect>& prospects);
// The same rule with other options, for once its strategy has done well.
std::vector<Policy> variations_of(const Policy& rule, bool is_short_of_memory);

}  // namespace readshim
