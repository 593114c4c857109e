// The figures of a run, and of one file, in words.
#pragma once

#include "analyzer/analysis/summary/summary.h"
#include "analyzer/report/document/document.h"

namespace readshim {

Facts total_facts(const Summary& summary, bool in_full);
Facts file_facts(const FileSummary& file);

}  // namespace readshim
