// The answer of `compare`.
#pragma once

#include <ctime>

#include "analyzer/compare/standings.h"
#include "analyzer/compare/working_set.h"

namespace readshim {

struct Comparison : Standings {
  Plan plan;
  Description workload;
  std::string library;
  std::string safe_calls;  // what READSHIM_SAFE_CALLS must be here; empty if it is not needed
  std::string kernel;
  std::string host;
  std::time_t date = 0;  // of its start
  CacheReport cache;
  SideEffects side_effects;
  bool ignored_piped_input = false;
  int interrupted_by = 0;
  Failure cut_short_by;  // the error that ended it before its time

  // Why a profile's bytes are not those of the timed runs, as the end of a sentence. Empty if they are.
  std::string why_work_is_unknown() const;
  // Whether arms that are ranked by time did different amounts of work.
  bool time_cannot_rank() const;
  // Makes the latencies of these, which must not be empty, the score of each slice. Throws Error.
  void rank_by_latency(std::vector<Request> requests);
  // Gives the verdicts, and takes back those that the samples would support only under other conditions.
  void settle();
  // The arms that do not meet --min-speedup.
  std::vector<const Arm*> below_the_gate() const;
  // The arm's own bytes, from its profile, over its median time. Nothing unless every run does the same work.
  Quantity throughput_of(const Arm& arm) const;
  // Of all readings. Empty if there is none.
  std::string metric_unit(size_t index = 0) const;
  bool has_uncounted_processes() const { return arms[0].profile && arms[0].profile->has_uncounted_processes; }
  // One whose file system leaves the arms' device bytes unknown. Empty if there is none.
  std::string uncounted_file() const;
  bool knows_device_bytes() const { return !has_uncounted_processes() && uncounted_file().empty(); }
  // The first arm with files that neither the shim nor ptrace could find. Null if there is none.
  const Arm* arm_with_unknown_files() const;
  // The plan's. But a cache that was to be cold was only kept, if no file was found to evict.
  Conditions actual_conditions() const;
  // Whether standard output, or that of --check, was held against the untouched program's.
  bool compared_stream() const { return plan.compares_output && !baseline().record.output_differed; }
  bool was_cut_short() const { return interrupted_by != 0 || cut_short_by; }
  int exit_status() const;
};

// A live comparison takes the bytes that a server reads for the rate of its requests. That holds only under a
// steady load that sends a request as soon as the last one is answered. These notice a load of another kind.
// Each returns its evidence, or nothing.
std::string why_load_is_unsteady(const Comparison& comparison);
// As one does that sends at a fixed rate, or that is itself the bottleneck.
std::string why_load_sets_the_pace(const Comparison& comparison);

}  // namespace readshim
