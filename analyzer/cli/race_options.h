// The options that `compare`, `tune` and `replay` share.
#pragma once

#include "analyzer/cli/command_line.h"
#include "analyzer/compare/plan.h"

namespace readshim {

// `options`, followed by the cache, the runs and the format of the result; and for a command, how it is run
// and judged.
std::vector<Option> with_race_options(std::vector<Option> options);
std::vector<Option> with_command_options(std::vector<Option> options);

// Fills in what those options say, apart from the conditions. Throws Error.
void read_race_options(const CommandLine& line, Plan& plan);
void read_command_options(const CommandLine& line, Plan& plan);

}  // namespace readshim
