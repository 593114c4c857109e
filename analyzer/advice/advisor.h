// What is worth trying on which files. One table, in advisor.cpp, has the policies that readshim suggests:
// findings cite its rows, `compare` and `replay` take the first few that apply, and `tune` takes all. Other
// code only adjusts a policy: to fit certain files, or to mend a fallback.
#pragma once

#include "analyzer/advice/conditions.h"
#include "analyzer/advice/fix.h"
#include "analyzer/analysis/summary/summary.h"

namespace readshim {

// Names for the rows that are cited.
enum class Idea : uint8_t {
  unnamed,
  use_cache,
  map_reads,
  map_scatter,
  map_in_windows,
  read_directly,
  scan_directly,
  drop_behind,
  buffer_small_reads,
  hint_scan,
  hint_scatter,
  drop_order_hint,
  hint_scanned_mapping,
  hint_scattered_mapping,
  load_whole,
  drop_prefetch,
  copy_mapping_directly,
  // No policy does these; see Port.
  ask_ahead,
  keep_bytes,
  use_in_place,
  read_in_place_of_faults,
};

struct Suggestion {
  Idea idea;
  unsigned use;     // the bits of the uses that it is for
  unsigned needs;   // the traits that must all hold
  unsigned unless;  // and those of which none may
  const char* policy;
  const char* reason;
};
const Suggestion& suggestion_for(Idea idea);

// A change that only the program itself can make, and the arms that show what it would gain.
struct Port {
  Idea idea;
  Fix fix;
  // Null where the command has no such arm.
  const char* in_compare;
  const char* in_replay;
};
// Null for an idea that has a policy.
const Port* port_for(Idea idea);

// A group of files that takes enough of a run's time for a policy to matter.
struct Prospect {
  const Group* group;
  FileSet files;
  double seconds;  // that one run spends on them
  bool is_short_of_memory;
  std::vector<const Suggestion*> suggestions;  // the likeliest first
};

// The costliest first. `profile` counts mapped pages, and `timed` is of a run under these conditions.
std::vector<Prospect> find_prospects(const Summary& profile, const Summary& timed,
                                     const Conditions& conditions);
// Calls visit(index of the group, suggestion) for every suggestion of every group, the most promising first.
// A group has `seconds`, and its `list` is in order of likelihood.
template <class Groups, class List, class Visit>
void by_promise(const Groups& groups, List list, Visit visit) {
  std::multimap<double, std::pair<size_t, size_t>, std::greater<>> ranked;
  for (size_t group = 0; group < groups.size(); ++group) {
    for (size_t i = 0; i < (groups[group].*list).size(); ++i)
      ranked.emplace(groups[group].seconds / (i + 1.0), std::pair(group, i));
  }
  for (const auto& [promise, place] : ranked) visit(place.first, (groups[place.first].*list)[place.second]);
}
// `mmap` and `direct`, which people come to compare whatever the program; then the likeliest few others.
std::vector<const Suggestion*> first_suggestions(const std::vector<Prospect>& prospects);
// The same rule with other options, for once its strategy has done well.
std::vector<Policy> variations_of(const Policy& rule, bool is_short_of_memory);

}  // namespace readshim
