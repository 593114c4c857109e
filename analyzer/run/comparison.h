// The question that `compare` is asked, and its answer.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "analyzer/analysis/statistics.h"
#include "analyzer/analysis/summary.h"

namespace readshim {

enum class CacheState : uint8_t { warm, cold, keep };
inline constexpr std::array<std::string_view, 3> kCacheStateNames{"warm", "cold", "keep"};

struct ArmPlan {
  std::string io;           // as the user wrote it
  std::string sweep_value;  // empty unless it came from a sweep
};

struct Plan {
  std::vector<std::string> command;
  std::vector<ArmPlan> arms;  // empty: choose from the profile
  std::string sweep_name;
  CacheState cache = CacheState::warm;
  std::optional<size_t> runs;
  size_t warmup = 0;
  std::optional<double> budget_seconds;
  std::string input;
  std::string prepare;
  std::string check;
  std::string metric;
  bool higher_is_better = false;
  uint64_t seed = 0;

  bool compares_output() const { return metric.empty() || !check.empty(); }
};

struct Sample {
  size_t round = 0;
  size_t order = 0;  // among all timed runs
  Usage usage;
  std::optional<double> metric;
};

// What one untimed, logged run of an arm showed.
struct Profile {
  bool traced = false;
  std::optional<double> rewritten_share;
  bool applied = false;
  std::string why_not_applied;
  std::optional<uint64_t> work_bytes;  // read, plus touched through mappings
  std::optional<uint64_t> mapped_bytes;
  std::optional<uint64_t> touched_bytes;
  Accuracy touched_accuracy = Accuracy::exact;
  uint64_t read_calls = 0;
  uint64_t direct_bytes = 0;
  std::optional<std::array<uint64_t, 3>> latency_ns;  // p50, p95, p99
  std::map<std::string, double> read_seconds;         // of the busiest files
  std::vector<Finding> caveats;
};

struct Arm : ArmPlan {
  std::string policy;  // anchored; empty for the baseline
  bool is_control = false;
  std::optional<Profile> profile;
  std::vector<Sample> samples;
  bool output_differed = false;
  std::optional<int> odd_exit_status;
  std::string failure_text;    // its stderr, when it exited so
  bool stopped_early = false;  // at an early look

  std::optional<Speedup> speedup;
  std::optional<bool> same_output;
  Verdict verdict = Verdict::inconclusive;

  bool is_baseline() const { return policy.empty(); }
  bool is_applied() const { return is_baseline() || is_control || !profile || profile->applied; }
  // Of the samples that have the figure.
  std::optional<Spread> spread(const std::function<std::optional<double>(const Sample&)>& figure) const;
  std::optional<Spread> wall_seconds() const;
  std::optional<Spread> metric() const;
  std::optional<double> median(const std::function<std::optional<double>(const Usage&)>& figure) const;
};

struct CacheReport {
  size_t files = 0;
  uint64_t bytes = 0;
  uint64_t memory_bytes = 0;
  std::string main_file;
  std::optional<Storage> storage;
  std::optional<uint64_t> bytes_per_fault;
  std::string not_evicted;  // a file that stayed cached
};

struct Comparison {
  Plan plan;
  std::string library;
  std::string kernel;
  std::vector<Arm> arms;  // the baseline first
  CacheReport cache;
  std::vector<std::string> modified_files;
  bool baseline_differs_from_itself = false;
  int interrupted_by = 0;
  const Arm* winner() const;

  // The ratios of the rounds that both arms ran: above 1 where `arm` did better than the baseline.
  std::vector<double> ratios(const Arm& arm) const;
  size_t judged_arms() const;
  bool changed_output(const Arm& arm) const;
  // Sets each arm's speed-up, sameness and verdict from its samples.
  void conclude();
  int exit_status() const;
};

}  // namespace readshim
