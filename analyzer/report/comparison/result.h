// The answer of `compare`, `tune` or `replay`, as plain data. Every format is made from a Result, and its
// JSON reads back into one, so a saved result shows as a fresh one does. Programs depend on the keys in
// result_json.cpp.
//
// Sentences and commands in it are printable. Names and other text of the user's are bytes.
#pragma once

#include "analyzer/base/json.h"
#include "analyzer/compare/sweep.h"
#include "analyzer/report/comparison/arm_figures.h"
#include "analyzer/report/document/document.h"
#include "analyzer/tune/tuning.h"

namespace readshim {

using ArmFigures = std::vector<Quantity>;  // beside arm_figures()

struct SampleResult : Sample {
  ArmFigures figures = ArmFigures(arm_figures().size());  // those that a single run has
};

struct MetricResult {
  std::string pattern;
  std::optional<Spread> spread;
  std::string unit;
  std::string last_match;
  bool higher_is_better = false;
  std::optional<Speedup> speedup = {};
};

// Of the load's own requests. The arrays are beside kShownPercentiles.
struct LatencyResult {
  uint64_t requests = 0;
  std::array<std::optional<Speedup>, 3> seconds;  // with their intervals
  std::array<std::optional<Speedup>, 3> speedups;
  // Edges that all arms share, and the number of requests between each two.
  std::vector<double> edges, counts;
};

struct ArmResult {
  std::string io;
  std::string name;
  Conditions conditions;
  std::optional<Verdict> verdict;
  std::string reason;  // for which it was not applied
  std::string why_tried;
  std::string sweep_value;
  std::optional<Speedup> speedup;
  std::optional<bool> same_output;
  bool stopped_early = false;
  std::optional<Spread> metric;
  std::vector<MetricResult> metrics = {};
  std::optional<LatencyResult> latency = {};
  std::optional<Speedup> cpu_speedup = {};  // for each byte, in a process on standby
  ArmFigures figures = ArmFigures(arm_figures().size());
  std::vector<SampleResult> samples = {};

  const std::string& title() const { return name.empty() ? io : name; }
  bool is_baseline() const { return verdict == Verdict::baseline; }
};

struct Gate {
  double min_speedup = 0;
  bool is_met = false;
  std::vector<std::string> below;
};

// Of a whole result, or of one value in a sweep of a condition.
struct Conclusion {
  Conditions conditions;
  std::string winner;
  std::string sentence;
  std::vector<std::string> reasons;
  std::string preload_line;
  std::optional<Gate> gate;
};

struct WinnerChange {
  std::string below, above;              // the leaders under the harder value and under the easier
  std::string below_value, above_value;  // as the option takes them
  std::optional<uint64_t> below_bytes, above_bytes;  // the caps on memory
  bool is_clear = false;
};

// A group of files, as `tune` saw it. Its times are from the timed profile.
struct GroupResult : Group {
  std::shared_ptr<const Summary> profile;  // for the rest of a report's keys; null in a saved result
  Quantity seconds_in_reads, throughput;
  std::string use, glob, rule, port;
  std::optional<Speedup> adds;
};

struct TrialResult {
  std::string stage, io, group, outcome, reason;
  uint64_t runs = 0;
  std::optional<double> speedup;
};

struct Replayed : Survey {
  std::string trace;
  std::optional<double> traced_seconds, logging_seconds;
  uint64_t threads = 0;
  uint64_t warmed_bytes = 0;
};

struct Result : Conclusion {
  enum class Kind : uint8_t { compare, tune, replay };
  static constexpr std::array<std::string_view, 3> kKindNames{"compare", "tune", "replay"};
  struct Server {
    std::string load, ready, warm_load, stop;
    std::optional<double> slice_seconds;
    std::optional<uint32_t> pid = {};
    std::optional<double> ready_seconds = {};  // of a live one
    std::string latencies = {};
    std::optional<double> percentile = {};
  };
  struct Compared : WrittenFiles::Report {
    bool standard_output = false, check = false;
  };

  Kind kind = Kind::compare;
  std::string version = READSHIM_VERSION, date, host, kernel;
  std::vector<std::string> command;
  std::string user;
  std::optional<std::string> input;  // empty for a file that has no name
  std::optional<Server> server;
  std::vector<std::string> assurances;
  uint64_t seed = 0;
  double margin = kDefaultMargin;
  std::optional<uint64_t> cache_files, cache_bytes, read_ahead_bytes, bytes_per_fault;
  std::string file_system;
  Quantity work_bytes, mapped_bytes, touched_bytes;  // in the baseline's profile

  Score ranked_by = Score::wall_seconds;
  bool higher_is_better = false;
  std::string metric_unit;
  std::string sweep;  // the placeholders in its policies
  std::vector<ArmResult> arms;
  std::optional<uint64_t> rounds_needed;
  Compared compared;
  std::string replay_commands;
  std::string own_setting, own_setting_command;  // by which the program's engine does what the winner does
  std::vector<Remark> warnings;
  bool was_interrupted = false;

  // In a sweep of a condition, `arms` has those of each value after their own baseline.
  const Condition* swept = nullptr;
  std::vector<Conclusion> by_value;
  std::vector<WinnerChange> winner_changes;

  // Of `tune`, whose arms are those of the confirmation.
  bool is_confirmed = true;
  std::string best_so_far;
  std::vector<GroupResult> groups;
  std::vector<TrialResult> search;

  std::optional<Replayed> replayed;

  bool runs_are_slices() const { return server && server->slice_seconds; }
};

// comparison_result.cpp, and one such file for each of the others.
Result result_of(const Comparison& comparison);
Result result_of(const Sweep& sweep);
Result result_of(const Tuning& tuning);
Result result_of(const Replay& replay);
// What they all start from. It has no gate.
Result common_result(const Comparison& comparison, const Replay* replay = nullptr);

Json json_of(const Result& result);
Result read_result(const Json& json);
std::string csv_of(const Result& result);
// A page has charts, and leads with the verdict.
Document document_of(const Result& result, bool as_page);

}  // namespace readshim
