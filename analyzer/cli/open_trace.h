#pragma once

#include "analyzer/base/error.h"
#include "analyzer/run/tracing/trace_folder.h"
#include "analyzer/trace/trace.h"

namespace readshim {

// The trace that the user means by `path`. While a run is going, that is the new one, and not the one that it
// will replace.
inline Trace open_trace(const std::string& path) {
  const auto live = find_run_in_progress(path);
  if (!live) return load_trace(path);
  if (list_files(*live, "").empty())
    fail("a run is in progress, and has traced nothing yet; try again later");
  Trace trace = load_trace(*live);
  if (trace.runs.empty()) trace.problems.emplace_back("the run is still in progress");
  return trace;
}

}  // namespace readshim
