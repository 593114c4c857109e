#pragma once

#include "analyzer/analysis/timeline.h"
#include "analyzer/report/document.h"

namespace readshim {

enum class Grouping : uint8_t { file, process, site };

// One screen: totals, the rows that matter, and findings.
Document brief_document(const Summary& summary, Grouping by, size_t rows);
// Adds each busy file's pattern, cache state, hints and fallbacks.
Document full_document(const Summary& summary, Grouping by, size_t rows);
// Everything, with charts.
Document page_document(const Summary& summary, const Timeline& timeline, size_t rows);

}  // namespace readshim
