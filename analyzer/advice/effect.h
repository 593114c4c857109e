// How much of a program's work a policy changed, and what would change more.
#pragma once

#include "analyzer/analysis/summary/summary.h"

namespace readshim {

struct Effect {
  bool applied = false;
  std::string why_not;            // printable, with no full stop
  std::optional<Policy> instead;  // one that would apply, if that is known
  Quantity rewritten_share;
  bool needs_ptrace = false;  // the reads are made where a preloaded library cannot see them
};

// The work is the bytes that were read, seen or not, and those that were used through mappings.
Effect effect_of(const Summary& summary, MappingWork mappings);
// Of that work. Unknown where reads were missed that the kernel does not count either.
Quantity rewritten_share(const Summary& summary, MappingWork mappings);

struct Remedy {
  std::string text;              // printable, with no full stop; empty if there is none
  std::optional<Policy> policy;  // the run's, changed so that reads no longer fall back
};
Remedy remedy_for(const Summary& summary, abi::Reason reason);
// A policy of one rule, adjusted so that it takes these files, with the assurances that it needs. Nothing if
// it would leave them as they are, or could be harmed by a change to one that was seen in this run.
std::optional<Policy> fit_to(const Policy& policy, const FileSet& group, const Summary& summary);

}  // namespace readshim
