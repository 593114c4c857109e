// What the first touches of mappings say of each file: its pattern, and how much of its use has a time.
#pragma once

#include <functional>

#include "analyzer/analysis/tally/call_sites.h"
#include "analyzer/trace/first_touches.h"

namespace readshim {

struct TimedTouch {
  const RunNotes& run;
  const FirstTouch& record;
  const FileSummary& file;
  double time_ns;  // from the start of the trace

  // A fault maps the pages around it too, so it stands for what was touched from there to the next fault.
  double bytes() const;
};

// All the records, with an index in Trace::files and a time from the trace's start. Returns whether they were
// whole.
bool for_each_record(const Trace& trace,
                     const std::function<void(const RunNotes&, const FirstTouch&, uint32_t, double)>& visit);
// Those of the summary's files and window, each run's in order of time.
void for_each_touch(const Trace& trace, const Summary& summary,
                    const std::function<void(const TimedTouch&)>& visit);

// The same for prefaults, in no order. Like a read, one belongs to the window in which it starts.
void for_each_prefault(const Summary& summary,
                       const std::function<void(const FileSummary&, const Prefault&)>& visit);
// True if the summary has no window.
bool is_in_window(const Summary& summary, double ns);

// Call once the summary has its files.
void add_mapping_use(const Trace& trace, CallSites& sites, Summary& summary);

}  // namespace readshim
