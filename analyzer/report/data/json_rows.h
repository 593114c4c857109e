// What the JSON of a trace and that of a comparison share, and the objects that CSV rows are taken from.
#pragma once

#include "analyzer/analysis/summary/summary.h"
#include "analyzer/base/json.h"
#include "analyzer/base/text.h"
#include "analyzer/report/data/row_writer.h"

namespace readshim {

inline constexpr int kSchema = 1;

inline std::string dump(const Json& json, int indent) { return json.dump(indent, ' ', true); }

inline Json text_or_null(const std::optional<std::string>& text) {
  return text && !text->empty() ? Json(valid_utf8(*text)) : Json();
}

template <class Items, class Convert>
Json array_of(const Items& items, Convert convert) {
  Json array = Json::array();
  for (const auto& item : items) array.push_back(convert(item));
  return array;
}

Json json_of(const Finding& finding);
void write_row(const Summary& summary, const FileSummary& file, RowWriter& row);
Json json_of(const Summary& summary, const Group& group);
Json json_of(const ProcessSummary& process);
Json json_of(const CallSite& site);
Json totals_of(const Summary& summary);

}  // namespace readshim
