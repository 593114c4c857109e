// One contender in a race, and all that its runs have shown.
#pragma once

#include <functional>
#include <set>

#include "analyzer/compare/profile.h"
#include "analyzer/compare/statistics.h"
#include "analyzer/compare/workload.h"

namespace readshim {

struct Sample : Measurement {
  size_t round = 0;
  size_t order = 0;  // among all timed runs
};

// Of all an arm's runs, timed or not.
struct Record {
  size_t successes = 0;
  size_t failures = 0;
  size_t timeouts = 0;  // among the failures
  Failure last_failure;
  std::optional<RunResult::Ending> blamed_for;
  bool output_differed = false;
  std::set<std::string> differing_files;  // that it wrote, against the untouched program's first
  // Findings that its policy may have given the program wrong bytes. One is enough to bar an arm.
  Findings harm;
  std::optional<TreeMemory> memory;  // in a run that was not timed

  // Whether this arm's output has differed where the untouched program's has not.
  bool differs_from(const Record& baseline) const;
  std::string failures_in_words() const;  // "1 of 5 runs"
};

struct Arm : ArmPlan {
  Arm() = default;
  explicit Arm(ArmPlan plan) : ArmPlan(std::move(plan)) {}

  std::optional<Profile> profile;
  Record record;
  std::vector<Sample> samples;  // in the order of their rounds
  bool stopped_early = false;   // at an early look
  // If it was stopped as a clear loser. An interval depends on the other arms' scatter, which may grow later.
  std::optional<Speedup> lost_at;
  // Whether its runs are cut short once they have clearly lost. That holds for its profile, and afterwards
  // for as long as every run has been.
  bool may_be_cut_short = false;
  uint64_t requests_without_latency = 0;  // that began in its slices, by --latencies

  std::optional<Speedup> speedup;
  std::optional<size_t> rounds_needed;  // for an inconclusive arm, if any number would do
  std::optional<bool> same_output;
  double work_share = 1;  // for one with the verdict less_work: of what its score would take
  Verdict verdict = Verdict::inconclusive;

  bool is_applied() const {
    return (!policy && !is_prefetch()) || is_control() || !profile || profile->effect.applied;
  }

  // Whether its reads are meant to reach the device, however warm the cache is.
  bool bypasses_cache() const;
  bool was_cut_short() const { return !samples.empty() && samples[0].was_cut_short; }
  double gain() const { return speedup.value_or(Speedup{}).estimate; }
  // Of the samples that have the figure.
  std::optional<Spread> spread(const std::function<std::optional<double>(const Sample&)>& figure) const;
  std::optional<Spread> wall_seconds() const;
  std::optional<Spread> metric(size_t index = 0) const;
  // Over all its slices, since the kernel counts CPU time in ticks that are coarse beside one. Nothing if
  // those could put it off by 5%.
  std::optional<double> cpu_seconds_per_byte() const;
  // Likewise. Only a process on standby times its reads.
  std::optional<double> read_seconds_per_byte() const;
  std::optional<double> median(const std::function<std::optional<double>(const Usage&)>& figure) const;
};

}  // namespace readshim
