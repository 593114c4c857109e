#pragma once

#include "analyzer/analysis/summary/summary.h"
#include "analyzer/report/document/document.h"

namespace readshim {

enum class Grouping : uint8_t { file, process, site, group };

// By group if the program has many files and that makes the table shorter, and otherwise by file.
Grouping fitting_grouping(const Summary& summary);

// One screen: totals, the rows that matter, and findings.
Document brief_document(const Summary& summary, size_t rows);
// Adds each busy file's pattern, cache state, hints and fallbacks.
Document full_document(const Summary& summary, Grouping by, size_t rows);
// Everything, with charts.
Document page_document(const Summary& summary, Grouping by, size_t rows);

}  // namespace readshim
