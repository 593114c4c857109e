// The parts of a report that are figures.
#pragma once

#include "analyzer/report/document.h"

namespace readshim {

Facts total_facts(const Summary& summary, bool in_full);
Facts file_facts(const FileSummary& file);

// Up to `rows` of the program's files, then a line for the rest and one for the system's.
Table folded_file_table(const Summary& summary, size_t rows);
Table sortable_file_table(const Summary& summary, size_t rows);
Table process_table(const Summary& summary, size_t rows);
Table site_table(const Summary& summary, size_t rows);

// With its host, where there are several.
std::string file_name(const Summary& summary, const FileSummary& file);
// "function (file:line)".
std::string describe_frame(const SourceFrame& frame);

}  // namespace readshim
