#pragma once

#include <functional>

#include "analyzer/analysis/summary/selection.h"

namespace readshim {

struct TimedCall {
  const Image& image;
  const abi::Call& call;
  uint32_t file;  // in Trace::files
  double start_ns;
  double duration_ns;
};

// The calls on the filter's files that start within the window, in order of time. `verb` names the work in
// the line of progress. Returns false if some were corrupt.
bool for_each_selected_call(const Trace& trace, const FileFilter& filter, std::optional<Window> window,
                            const std::string& verb, const std::function<void(const TimedCall&)>& visit);

}  // namespace readshim
