// The question that `compare` is asked.
#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "analyzer/run/server/service.h"
#include "analyzer/trace/policy.h"

namespace readshim {

enum class CacheState : uint8_t { warm, cold, keep };
inline constexpr std::array<std::string_view, 3> kCacheStateNames{"warm", "cold", "keep"};

struct ArmPlan {
  std::string io = "baseline";        // as the user wrote it
  std::optional<Policy> policy = {};  // anchored; none for the untouched program
  std::string sweep_value = {};       // empty unless it came from a sweep
  bool is_command = false;            // `io` is a shell command that takes the program's place, with no shim

  bool is_baseline() const { return !policy && !is_command; }
  bool is_control() const { return policy && policy->is_control(); }
};

// All that a race needs to know, whatever it is that runs.
struct RaceRules {
  std::optional<size_t> runs;
  size_t warmup = 0;
  std::optional<double> budget_seconds;
  std::optional<double> timeout_seconds;  // infinite for no limit
  bool higher_is_better = false;
  bool compares_output = true;
  bool stops_when_settled = true;
  std::optional<double> min_speedup;  // the gate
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

struct Plan : RaceRules {
  std::vector<std::string> command;
  std::vector<ArmPlan> arms;  // empty: choose from the profile
  std::string sweep_name;
  Assurances assurances;  // for every arm; those above have them already
  CacheState cache = CacheState::warm;
  std::optional<uint64_t> memory_bytes;
  Input input;
  std::string prepare;
  std::string check;
  std::vector<std::string> metrics;  // the first ranks
  Service service;
  std::optional<double> slice_seconds;  // only for a live comparison

  // For a replay, the words that repeat it. `command` is then the process that does the reads.
  std::vector<std::string> replay_words;

  bool is_replay() const { return !replay_words.empty(); }
  bool reaches_device() const { return cache == CacheState::cold || memory_bytes; }
  bool has_metric() const { return !metrics.empty(); }
  bool is_live() const { return slice_seconds.has_value(); }
};

// The command line that repeats the plan with other arms. Nothing if its input has no name.
std::string command_for(const Plan& plan, const std::vector<std::string>& policies,
                        const std::vector<std::string>& commands = {});
// The same for `tune`.
std::string tune_command_for(const Plan& plan);
// A message, and on a line of its own the command to run next, if there is one.
std::string with_next_step(const std::string& message, const std::string& command);
// The two commands that trace the plan's program, with these options of `run`, and replay its reads.
std::string replay_commands_for(const Plan& plan, const std::vector<std::string>& options);

}  // namespace readshim
