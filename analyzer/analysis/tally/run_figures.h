#pragma once

#include "analyzer/analysis/summary/summary.h"

namespace readshim {

// Fills in what belongs to the whole run: its command, time, faults, device bytes and limits. The launcher's
// figures are used where there are any, and the processes' own otherwise.
void add_run_figures(const Trace& trace, double last_call_ns, Summary& summary);

// Ends the window where the run did, and forgets the counts that the kernel has only for the whole run.
// Throws Error if nothing of the run is left.
void cut_by_hand(const Selection& selection, Summary& summary);

}  // namespace readshim
