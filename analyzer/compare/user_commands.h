// The commands that the user gave: the untimed ones around a run, the program, and its load.
#pragma once

#include "analyzer/compare/workload.h"

namespace readshim {

// Runs --prepare, if there is one. Throws Error if it fails.
void prepare(const Plan& plan, const SignalGate& gate);
// Runs --check, if there is one and the run has succeeded. Its output takes the place of the program's.
void check(const Plan& plan, const SignalGate& gate, RunResult& result);

// The command under an arm, with no shim yet.
Launch launch_of(const Plan& plan, const ArmPlan& arm);
Launch server_of(const Plan& plan, const ArmPlan& arm);
Launch load_of(const Plan& plan);

}  // namespace readshim
