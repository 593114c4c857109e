#pragma once

#include "analyzer/run/child.h"
#include "analyzer/run/preload.h"

namespace readshim {

struct TracedOutcome : Outcome {
  std::string problem;  // why the launcher's notes could not be saved, if so
};

// Runs the command under the shim, samples it, and saves the launcher's notes with the trace.
TracedOutcome run_traced(Launch launch, const ShimOptions& options, const SignalGate& gate);

}  // namespace readshim
