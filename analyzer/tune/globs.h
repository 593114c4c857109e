#pragma once

#include "analyzer/analysis/summary/summary.h"
#include "analyzer/tune/target.h"

namespace readshim {

// Gives each target the shortest glob that takes its files and no others that matter: `*.sst` if that will
// do, and otherwise a path, from the current folder if the files lie under it.
void choose_globs(const Summary& summary, std::vector<Target>& targets);

}  // namespace readshim
