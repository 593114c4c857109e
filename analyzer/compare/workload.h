// Whatever can be run under a policy and measured. A race knows nothing else of it.
#pragma once

#include <cmath>
#include <memory>

#include "analyzer/advice/finding.h"
#include "analyzer/base/error.h"
#include "analyzer/compare/plan.h"
#include "analyzer/compare/written_files.h"
#include "analyzer/metric/metric.h"
#include "analyzer/metric/request_log.h"
#include "analyzer/run/process/memory_watch.h"
#include "analyzer/run/process/preload.h"
#include "analyzer/run/tracing/switchboard.h"
#include "shim/abi/trace_format.h"

namespace readshim {

struct Summary;

struct RunRequest {
  // If set, the run is a profile: its calls are logged, and mapped pages are counted this way.
  std::optional<abi::TouchMode> profile = {};
  double timeout_seconds = INFINITY;
  bool samples_memory = false;  // which disturbs its times
  Via via = Via::preload;       // for a profile
  // After this long the run has clearly lost, and a workload that can do so safely may cut it short.
  double patience_seconds = INFINITY;
};

// The figures of one run.
struct Measurement {
  double score = 0;        // what the arm is ranked by; see Description::score
  double score_error = 0;  // how far its logarithm can be off, since it is an estimate
  Usage usage;
  // The policy was lifted before the end. The score and the wall time are then what it had taken by that
  // moment, and the rest of the usage is of neither way of reading.
  bool was_cut_short = false;
  std::vector<Reading> metrics;
  std::optional<ReadCounts> slice;  // what a running server read, in the same time as `usage`
  // Of a slice, from when it had settled until its end.
  double read_throughput = 0;
  uint64_t from_realtime_ns = 0;
  uint64_t to_realtime_ns = 0;
  std::vector<double> request_seconds;  // from --latencies, of the requests within it
};

// The workload has come to its own end, as the one load of a live comparison does.
struct WorkloadEnded {
  std::string if_too_soon;  // the error to give if nothing has been timed
};

struct RunResult : Measurement {
  enum class Ending : uint8_t { succeeded, failed, timed_out, out_of_memory };

  Ending ending = Ending::succeeded;
  Failure failure;                           // completes "the program ..."
  std::string remedy;                        // for a failure of the very first run: "; raise --timeout"
  double cost_seconds = 0;                   // with all that came before and after the run
  uint64_t digest = 0;                       // of the output that must not change
  std::vector<std::string> differing_files;  // see WrittenFiles
  std::vector<FileNames> modified_files;     // for a profile, or a policy that says `stable`
  std::shared_ptr<const Summary> summary;    // for a profile
  Findings findings;                         // of that summary
  std::shared_ptr<const Summary>
      until_cut;                     // of the part of it in which the policy held, if it was cut short
  std::optional<TreeMemory> memory;  // if that was asked for

  bool succeeded() const { return ending == Ending::succeeded; }
  void fail(const Failure& why, bool timed_out = false) {
    ending = timed_out ? Ending::timed_out : Ending::failed;
    failure = why;
  }
};

// `read_speed` is bytes for each second that is spent in reads.
enum class Score : uint8_t {
  wall_seconds,
  metric,
  read_throughput,
  estimated_seconds,
  read_speed,
  request_latency,
  ready_seconds
};
inline constexpr auto kScoreNames =
    std::to_array<std::string_view>({"wall_seconds", "metric", "read_throughput", "estimated_seconds",
                                     "read_speed", "request_latency", "ready_seconds"});
inline bool is_time(Score score) {
  return score == Score::wall_seconds || score == Score::estimated_seconds || score == Score::ready_seconds;
}

// What a workload says of itself, so that those who judge and explain its runs need not know its kind.
struct Description {
  Score score = Score::wall_seconds;
  // A run is only a slice of one process's life, which all the arms share. So it does not do the program's
  // whole work, and what goes wrong in it spoils them all.
  bool runs_are_slices = false;
  bool has_untimed_start = false;  // as a server has, whose load gives the time, the input and the output
  bool is_the_program = true;      // and not a stand-in for it, so that a winner can be applied as it is
  const char* baseline = "the untouched program";
  const char* first_step = "running the untouched program";
  const char* output = "standard output";
  const char* caveat = nullptr;  // that holds for any verdict
};

// What happened beside the measurements, in any run.
struct SideEffects {
  std::vector<std::string> left_behind;  // by the latest run that left any process
  size_t runs_that_left_processes = 0;
  bool used_terminal = false;
  bool printed_output = false;
  WrittenFiles::Report written_files;
  uint64_t bytes_past_cap = 0;  // the most, after any timed run

  // Of a live comparison.
  std::optional<double> ended_load_after_seconds;  // if it did not end by itself
  std::optional<double> shortened_slice_seconds;
  double load_cores = 0;  // its CPU time for each second
  std::optional<double> ready_seconds;
  double spanning_share = 0;  // of the requests that would have counted, had their slice not ended first
  Findings harm;              // the errors that the whole trace shows
};

class Workload {
 public:
  virtual ~Workload() = default;
  // Throws Error if no further run could do better, Interrupted after Ctrl-C, and WorkloadEnded.
  virtual RunResult run(const ArmPlan& arm, const RunRequest& request) = 0;
  // After the last run, with this much of the budget left. Throws Error if the runs cannot be trusted after
  // all.
  virtual void finish(double /*seconds_left*/) {}

  // After that: the load's own requests, if the plan has a log of them.
  virtual std::vector<Request> take_requests() { return {}; }

  const Description& description() const { return description_; }
  const SideEffects& side_effects() const { return side_effects_; }

 protected:
  Description description_;
  SideEffects side_effects_;
};

}  // namespace readshim
