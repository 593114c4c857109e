#pragma once

#include "analyzer/analysis/summary/selection.h"
#include "analyzer/analysis/summary/summary.h"

namespace readshim {

// One pass over the calls, in memory that does not grow with their number. The summary keeps the trace.
Summary summarize(Trace trace, const Selection& selection = {});

}  // namespace readshim
