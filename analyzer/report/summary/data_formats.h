// JSON and CSV. Programs depend on these keys and columns: add, but never rename or remove.
#pragma once

#include <string>

#include "analyzer/base/json.h"
#include "analyzer/base/output.h"
#include "analyzer/report/summary/summary_document.h"

namespace readshim {

// Both write a row at a time, since a million files make a gigabyte.
void write_json(const Summary& summary, Output& output);
// The rows of the JSON's files, groups, processes or call sites.
void write_csv(const Summary& summary, Grouping by, size_t rows, Output& output);
// The arms of a comparison, or the rows of a diff.
std::string render_csv(const Json& result);

// Quoted if need be, and never a formula to a spreadsheet.
std::string csv_text(std::string_view bytes);
// With its quotes. ASCII only, so that it is safe on a terminal.
std::string json_text(std::string_view bytes);

}  // namespace readshim
