// Completion for shells, whose scripts in scripts/package only pass on what this says.
#pragma once

#include "analyzer/cli/commands.h"

namespace readshim {

// `words` follow "readshim", and the last is the one being typed. Returns a line for each way to complete it:
// the word, and perhaps a tab and its meaning. The one line ":command" asks the shell for the name of a
// program.
std::string complete(const std::vector<Command>& commands, const Arguments& words);

}  // namespace readshim
