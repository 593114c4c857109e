// Whatever can be run under a policy and measured. A race knows nothing else of it.
#pragma once

#include <cmath>
#include <memory>

#include "analyzer/analysis/summary/summary.h"
#include "analyzer/compare/plan.h"
#include "analyzer/compare/written_files.h"
#include "analyzer/metric/metric.h"
#include "analyzer/run/tracing/switchboard.h"

namespace readshim {

struct RunRequest {
  // If set, the run is a profile: its calls are logged, and mapped pages are counted this way.
  std::optional<abi::TouchMode> profile = {};
  double timeout_seconds = INFINITY;
};

// What a running server read while one arm was in force.
struct Slice {
  double bytes_per_second = 0;  // once the switch had settled
  ReadCounts reads;             // in the same time as the Usage beside it
};

// The figures of one run.
struct Measurement {
  Usage usage;
  std::vector<Reading> metrics;
  std::optional<Slice> slice;

  // What the arm is ranked by.
  double score() const {
    return slice ? slice->bytes_per_second : metrics.empty() ? usage.wall_seconds : metrics[0].value;
  }
};

// The workload has come to its own end, as the one load of a live comparison does.
struct WorkloadEnded {};

struct RunResult : Measurement {
  enum class Ending : uint8_t { succeeded, failed, timed_out, out_of_memory };
  Ending ending = Ending::succeeded;
  std::string failure;  // printable, and completes "the program ...": "exited with 3", with the end of stderr
  std::string advice;   // for a failure of the very first run: "; raise --timeout"
  double cost_seconds = 0;                   // with all that came before and after the run
  uint64_t digest = 0;                       // of the output that must not change
  std::vector<std::string> differing_files;  // see WrittenFiles
  std::vector<FileNames> modified_files;     // for a profile, or a policy that says `stable`
  std::shared_ptr<const Summary> summary;    // for a profile

  bool succeeded() const { return ending == Ending::succeeded; }
  void fail(const std::string& why, bool timed_out = false) {
    ending = timed_out ? Ending::timed_out : Ending::failed;
    failure = why;
  }
};

// What happened beside the measurements, in any run.
struct SideEffects {
  std::vector<std::string> left_behind;  // by the latest run that left any process
  size_t runs_that_left_processes = 0;
  bool used_terminal = false;
  WrittenFiles::Report written_files;
  uint64_t bytes_past_cap = 0;  // the most, after any timed run

  // Of a live comparison.
  std::optional<double> ended_load_after_seconds;  // if it did not end by itself
  double load_cores = 0;                           // its CPU time for each second
  std::vector<Finding> harm;                       // the errors that the whole trace shows
};

class Workload {
 public:
  virtual ~Workload() = default;
  // Throws Error if no further run could do better, Interrupted after Ctrl-C, and WorkloadEnded.
  virtual RunResult run(const ArmPlan& arm, const RunRequest& request) = 0;
  // After the last run, with this much of the budget left. Throws Error if the runs cannot be trusted after
  // all.
  virtual void finish(double /*seconds_left*/) {}

  const SideEffects& side_effects() const { return side_effects_; }

 protected:
  SideEffects side_effects_;
};

}  // namespace readshim
