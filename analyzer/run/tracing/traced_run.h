#pragma once

#include "analyzer/run/process/child.h"
#include "analyzer/run/process/preload.h"
#include "analyzer/run/process/running.h"
#include "analyzer/run/tracing/annex.h"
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
  // In place of prepare(), for processes that are running already. `so_far` stands for the threads and
  // mappings that they have, and `also` gets each later event, within moments.
  void prepare(const RunningProcess& process, const std::vector<FaultEvent>& so_far,
               const std::function<void(const FaultEvent&)>& also);
  void stop_listening();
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
  void note_machine();
  void watch_faults(std::span<const pid_t> threads, const std::function<void(const FaultEvent&)>& also = {});
  void save_touches();

  ShimOptions options_;
  std::function<void(RunNotes&)> add_notes_;
  RunNotes notes_;
  std::optional<Annex> annex_;
  Sampler sampler_;
  FaultLog fault_log_;
  std::optional<FaultEvents> fault_events_;
  std::optional<uint64_t> swap_before_;
  std::string problem_;
};

Outcome run_traced(Launch launch, Tracing& tracing, const SignalGate& gate);

}  // namespace readshim
