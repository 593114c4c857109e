// Traces a process that is already running, and its descendants. Nothing here stops one or puts code into it.
//
// Files, mappings and pages are always seen from outside. Reads come from the library if the process is on
// standby, and otherwise from tracepoints, if we may open those.
#pragma once

#include <cmath>

#include "analyzer/run/process/preload.h"
#include "analyzer/run/process/running.h"

namespace readshim {

struct AttachPlan {
  pid_t pid = 0;
  double seconds = INFINITY;  // or until Ctrl-C, or the end of the process
  std::string destination;    // from check_trace_folder()
  bool stacks = false;
  std::optional<uint64_t> max_trace;
  // Is called a few times a second, with the time so far and the folder that is being written.
  std::function<void(double seconds, const std::string& folder)> watch;
};

// Throws Error.
void attach(AttachPlan plan);

}  // namespace readshim
