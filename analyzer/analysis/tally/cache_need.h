// The cache curve of a trace, and what it says.
#pragma once

#include <string>

#include "analyzer/analysis/summary/summary.h"

namespace readshim {

// Of the reads of the program's data. Those before the window only fill the cache.
CacheCurve measure_reads(const Trace& trace, const Scope& scope);

// Gives the summary the curve with its mappings added, unless the trace lacks too much for one.
void add_cache_curve(CacheCurve of_reads, Summary& summary);

// "180 MiB serves 99% of repeated reads", or why that is unknown.
std::string cache_need_in_words(const Summary& summary);

}  // namespace readshim
