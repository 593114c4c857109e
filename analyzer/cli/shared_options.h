// Options that several commands have. Each set is read in a file of its own.
#pragma once

#include "analyzer/advice/conditions.h"
#include "analyzer/analysis/summary/selection.h"
#include "analyzer/cli/command_line.h"
#include "analyzer/compare/plan.h"
#include "analyzer/run/server/service.h"

namespace readshim {

// The options that `run` and `compare` share for servers, users and conditions.

// `options`, followed by the shared ones.
std::vector<Option> with_service_options(std::vector<Option> options);

// A `timeout_seconds` that the user gave is also the limit for getting ready and for stopping. Throws Error.
Service service_of(const CommandLine& line, std::optional<double> timeout_seconds = {});

inline Option option_for(const Condition& condition) {
  return {condition.option, condition.value_name, condition.help, condition.choices};
}
// `fill` puts a sweep's value in place of its name. Throws Error.
Conditions conditions_of(const CommandLine& line,
                         const std::function<std::string(std::string)>& fill = std::identity());

// Throws Error if this machine or user cannot have them. It may start readshim again; see require_groups().
void require_conditions(const Conditions& conditions);

// The options that `compare`, `tune` and `replay` share.
// `options`, followed by the cache, the runs and the format of the result; and for a command, how it is run
// and judged.
std::vector<Option> with_race_options(std::vector<Option> options);
std::vector<Option> with_command_options(std::vector<Option> options);

// Fills in what those options say, apart from the conditions. Throws Error.
void read_race_options(const CommandLine& line, Plan& plan);
void read_command_options(const CommandLine& line, Plan& plan);

// After those: --live, and the options that go with it.
void read_live_options(const CommandLine& line, Plan& plan);

// An arm for each --read-ahead, whose size may have a sweep's placeholder in it until read_ahead_sizes().
void add_read_ahead_arms(const CommandLine& line, Plan& plan);
void read_ahead_sizes(const CommandLine& line, Plan& plan);
void add_prefetch_arm(const CommandLine& line, Plan& plan);

// The options that choose a part of a trace, and group its files.
// `options`, followed by --path, --exclude, --from and --to.
std::vector<Option> with_selection_options(std::vector<Option> options);
inline const Option kGroupOption{
    "group", "NAME=GLOB", "add up the files that match as one group; repeat it", {}, true};

// With the groups of --group, or of --by dir or suffix. Throws Error.
Selection selection_of(const CommandLine& line);

}  // namespace readshim
