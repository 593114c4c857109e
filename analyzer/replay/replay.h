// The answer of `replay`.
#pragma once

#include "analyzer/compare/comparison.h"
#include "analyzer/replay/call_costs.h"
#include "analyzer/replay/survey.h"

namespace readshim {

struct Replay {
  Summary summary;  // of the trace
  Survey survey = {};
  ScriptFacts script = {};
  bool has_ring = false;  // otherwise threads keep the reads in flight
  CallCosts call_costs = {};
  Comparison comparison = {};

  // Whether pages that were used before the window are mapped before the clock starts.
  bool warms_mappings() const;
  // Of the timed arms that do not keep the recorded depth as the baseline does, with their ways.
  std::string arms_at_another_depth() const;
  // Against the reads as recorded. Negative for an arm that took longer.
  std::optional<double> saved_seconds(const Arm& arm) const;
  // What the program's own code would gain besides, from an arm that makes no system calls for its reads.
  std::optional<double> saved_after_calls_seconds(const Arm& arm) const;
  // The part of the traced time that went on logging.
  double logging_seconds() const;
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

// The arm that keeps this many reads in flight.
ArmPlan depth_arm(uint64_t depth);

// The plan has no command. Throws Error.
Replay run_replay(Trace trace, const ReplayRequest& request, Plan plan);

}  // namespace readshim
