// The options that choose a part of a trace, and group its files.
#pragma once

#include "analyzer/analysis/summary/selection.h"
#include "analyzer/cli/command_line.h"

namespace readshim {

// `options`, followed by --path, --exclude, --from and --to.
std::vector<Option> with_selection_options(std::vector<Option> options);
inline const Option kGroupOption{
    "group", "NAME=GLOB", "add up the files that match as one group; repeat it", {}, true};

// With the groups of --group, or of --by dir or suffix. Throws Error.
Selection selection_of(const CommandLine& line);

}  // namespace readshim
