// The tables of a report, and its figures in words.
#pragma once

#include "analyzer/analysis/summary/summary.h"
#include "analyzer/report/document/document.h"

namespace readshim {

// Up to `rows` of the program's files, then a line for the rest and one for the system's.
Table folded_file_table(const Summary& summary, size_t rows);
Table sortable_file_table(const Summary& summary, size_t rows);
// The same for groups. A file that is much of the work has a line of its own under its group.
Table group_table(const Summary& summary, size_t rows);
Table process_table(const Summary& summary, size_t rows);
Table site_table(const Summary& summary, size_t rows);

// With its host, where there are several.
std::string file_name(const Summary& summary, const FileSummary& file);
// "function (file:line)".
std::string describe_frame(const SourceFrame& frame);

Facts total_facts(const Summary& summary, bool in_full);
Facts file_facts(const FileSummary& file);

}  // namespace readshim
