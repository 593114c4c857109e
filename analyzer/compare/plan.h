// The question that `compare` is asked.
#pragma once

#include <array>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "analyzer/advice/conditions.h"
#include "analyzer/analysis/summary/selection.h"
#include "analyzer/compare/statistics.h"
#include "analyzer/run/server/service.h"
#include "analyzer/trace/policy.h"

namespace readshim {

struct FetchList;

struct ArmPlan {
  enum class Kind : uint8_t {
    baseline,    // the untouched program
    policy,      // the program under the shim
    command,     // `io` is a shell command that takes the program's place, with no shim
    read_ahead,  // the untouched program, with another read-ahead on its files' devices
    prefetch,    // the untouched program, beside a prefetch of the pages that its profile touched
    port,        // of a replay: the player gets the same bytes in the way that `io` names, with no shim
  };

  ArmPlan() = default;
  ArmPlan(std::string io, Policy policy) : kind(Kind::policy), io(std::move(io)), policy(std::move(policy)) {}
  ArmPlan(Kind kind, std::string io) : kind(kind), io(std::move(io)) {}

  Kind kind = Kind::baseline;
  std::string io = "baseline";   // as the user wrote it
  std::string name;              // from --name
  std::optional<Policy> policy;  // anchored
  std::optional<uint64_t> read_ahead_bytes;
  std::string sweep_value;  // empty unless it came from a sweep
  std::string why_tried;    // empty unless the advisor chose it
  // Of a prefetch arm, once the program has been profiled.
  std::shared_ptr<const FetchList> fetches;

  bool is_baseline() const { return kind == Kind::baseline; }
  bool is_command() const { return kind == Kind::command; }
  bool is_prefetch() const { return kind == Kind::prefetch; }
  bool is_control() const { return policy && policy->is_control(); }
  // Whether it is something else altogether, which a rewrite can be held against.
  bool is_alternative() const { return kind == Kind::command || kind == Kind::port; }
  // Printable, and short enough for a sentence.
  std::string label() const { return excerpt(name.empty() ? io : name, is_command() ? 60 : 200); }
};

// What the `io` of an arm of --read-ahead starts with.
inline constexpr std::string_view kReadAheadArm = "read-ahead=";

inline constexpr double kDefaultSliceSeconds = 0.1;

// All that a race needs to know, whatever it is that runs.
struct RaceRules {
  std::optional<size_t> runs;
  size_t least_runs = 1;  // whatever the budget
  size_t warmup = 0;
  std::optional<double> budget_seconds;
  std::optional<double> timeout_seconds;  // infinite for no limit
  bool higher_is_better = false;
  bool compares_output = true;
  bool stops_when_settled = true;
  bool cuts_losers_short = false;
  double margin = kDefaultMargin;
  std::optional<double> min_speedup;  // the gate
  std::optional<double> percentile;   // of the requests' latencies, once they are known and rank the arms
  size_t races = 1;                   // that share the chance of a false winner
  uint64_t seed = 0;
};

// What every run reads as its standard input.
struct Input {
  std::string path = "/dev/null";  // to open
  uint64_t offset = 0;
  std::string name = {};  // for a command that the user can run; empty if there is no such path

  bool is_given() const { return path != "/dev/null"; }
};
// The file named by --input; without one, readshim's own standard input if that is a file. Throws Error.
Input choose_input(const std::string& option);

struct Plan : RaceRules {
  std::vector<std::string> command;
  std::vector<ArmPlan> arms;  // empty: choose from the profile
  std::string sweep_name;
  Assurances assurances;  // for every arm; those above have them already
  Conditions conditions;
  std::vector<Conditions> sweep;  // that it is one of, if any. The default arms must suit them all.
  FileFilter data;                // which files are the program's data
  Input input;
  std::string prepare;
  std::string check;
  std::vector<std::string> metrics;  // the first ranks
  Service service;
  std::optional<double> slice_seconds;  // only for a live comparison
  bool may_shorten_slices = false;      // since the user did not choose their length
  std::optional<pid_t> pid;             // of a process on standby, which then stands for the command
  std::string latencies;                // the load's log of requests
  double ranking_percentile = 95;

  // For a command line that repeats it. A replay's `command` is the process that does the reads.
  std::string verb = "compare";
  std::vector<std::string> operands;

  // Whether the arms must be such that a process on standby can take them.
  bool needs_standby() const { return pid || (slice_seconds && verb == "tune"); }
  Selection selection() const { return {.filter = data, .keeps_other_files = true}; }
};

// The command line that repeats the plan with other arms. Nothing if its input has no name.
std::string command_for(const Plan& plan, const std::vector<ArmPlan>& arms);
// The same for `tune`.
std::string tune_command_for(const Plan& plan);
// A message, and on a line of its own the command to run next, if there is one.
std::string with_next_step(const std::string& message, const std::string& command);
// The two commands that trace the plan's program, with these options of `run`, and replay its reads.
std::string replay_commands_for(const Plan& plan, const std::vector<std::string>& options);

}  // namespace readshim
