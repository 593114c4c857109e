// The user's untimed commands around a run.
#pragma once

#include "analyzer/compare/workload.h"

namespace readshim {

// Runs --prepare, if there is one. Throws Error if it fails.
void prepare(const Plan& plan, const SignalGate& gate);
// Runs --check, if there is one and the run has succeeded. Its output takes the place of the program's.
void check(const Plan& plan, const SignalGate& gate, RunResult& result);

// The command under an arm, with no shim yet. With a load, that is the server.
Launch launch_of(const Plan& plan, const ArmPlan& arm);
Launch load_of(const Plan& plan);

}  // namespace readshim
