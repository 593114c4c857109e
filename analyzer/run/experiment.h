#pragma once

#include "analyzer/run/comparison.h"

namespace readshim {

// Profiles every arm, then times them in shuffled rounds. After Ctrl-C, returns what was measured.
Comparison run_experiment(const Plan& plan);

}  // namespace readshim
