// A summary as JSON and CSV. Both are written a row at a time, since a million files make a gigabyte.
#pragma once

#include "analyzer/base/output.h"
#include "analyzer/report/data/json_values.h"
#include "analyzer/report/data/row_writer.h"
#include "analyzer/report/summary/summary_document.h"

namespace readshim {

void write_json(const Summary& summary, Output& output);
// The rows of the JSON's files, groups, processes or call sites.
void write_csv(const Summary& summary, Grouping by, size_t rows, Output& output);

void write_row(const Summary& summary, const FileSummary& file, RowWriter& row);
Json json_of(const Summary& summary, const Group& group);
Json json_of(const ProcessSummary& process);
Json json_of(const CallSite& site);

}  // namespace readshim
