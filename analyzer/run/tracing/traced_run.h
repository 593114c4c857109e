#pragma once

#include "analyzer/run/process/child.h"
#include "analyzer/run/process/preload.h"
#include "analyzer/run/tracing/fault_log.h"
#include "analyzer/run/tracing/sampler.h"

namespace readshim {

// The launcher's part in a trace: putting the shim in, sampling from outside, and saving the notes.
class Tracing {
 public:
  // At the end, `add_notes` adds what only the caller knows.
  explicit Tracing(
      ShimOptions options, std::function<void(RunNotes&)> add_notes = [](RunNotes&) {});

  void prepare(Launch& launch);
  void sample() { sampler_.sample(); }
  // The longest that the caller should leave between samples, once the command has started.
  double sample_seconds() const { return notes_.touches.source == "samples" ? 0.05 : 1; }
  // Saves the notes, once the command has ended.
  void finish(const Outcome& outcome, const std::optional<Stretch>& load = {});

  const std::string& folder() const { return options_.trace_folder; }
  const RunNotes& notes() const { return notes_; }
  // Why the notes could not be saved, if so.
  const std::string& problem() const { return problem_; }

 private:
  void watch_faults(pid_t keeper);
  void save_touches();

  ShimOptions options_;
  std::function<void(RunNotes&)> add_notes_;
  RunNotes notes_;
  Sampler sampler_;
  FaultLog fault_log_;
  std::optional<FaultEvents> fault_events_;
  std::optional<uint64_t> swap_before_;
  std::string problem_;
};

Outcome run_traced(Launch launch, Tracing& tracing, const SignalGate& gate);

}  // namespace readshim
