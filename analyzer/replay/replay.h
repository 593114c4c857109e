// The answer of `replay`.
#pragma once

#include "analyzer/compare/comparison.h"
#include "analyzer/replay/survey.h"

namespace readshim {

struct Replay {
  Summary summary;  // of the trace
  Survey survey = {};
  size_t workers = 0;
  Comparison comparison = {};

  // Against the reads as recorded. Negative for an arm that took longer.
  std::optional<double> saved_seconds(const Arm& arm) const;
  // Of the whole program, if its time were that much shorter.
  std::optional<double> predicted_speedup(const Arm& arm) const;
  // As the end of a sentence. Empty if the trace's own time is a fair one to take a saving from.
  std::string why_no_prediction() const;
};

struct ReplayRequest {
  Selection selection;
  bool takes_changed_files = false;
  bool names_arms = false;  // otherwise they are chosen by the reads
};

// The plan has no command. Throws Error.
Replay run_replay(Trace trace, const ReplayRequest& request, Plan plan);

}  // namespace readshim
