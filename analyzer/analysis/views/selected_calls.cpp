#include "analyzer/analysis/views/selected_calls.h"

#include <cmath>

#include "analyzer/trace/calls.h"

namespace readshim {

bool for_each_selected_call(const Trace& trace, const FileFilter& filter, std::optional<Window> window,
                            const std::string& verb, const std::function<void(const TimedCall&)>& visit) {
  const auto taken = map_to(trace.files, [&](const TracedFile& file) { return filter.takes(file); });
  const Window within = window.value_or(Window{-INFINITY, INFINITY});
  CallProgress progress(trace, verb);
  CallsInOrder calls(trace, std::ref(progress));
  while (calls.next()) {
    if (calls.start_ns() >= within.from_ns && calls.start_ns() <= within.to_ns && taken[calls.file()])
      visit({calls.image(), calls.call(), calls.file(), calls.start_ns(), calls.duration_ns()});
  }
  return calls.is_whole();
}

}  // namespace readshim
