// What all of readshim's JSON shares. Programs depend on its keys: add, but never rename or remove.
#pragma once

#include <cmath>

#include "analyzer/base/figure.h"
#include "analyzer/base/json.h"
#include "analyzer/base/text.h"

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

// With its quotes. ASCII only, so that it is safe on a terminal.
inline std::string json_text(std::string_view bytes) { return dump(valid_utf8(bytes), -1); }

// A count of things, bytes or nanoseconds is an integer, unless it is a median that fell between two.
inline Json value_of(const Quantity& figure, Unit unit) {
  const bool is_count = unit == units::whole || unit == units::bytes || unit == units::nanoseconds;
  const double value = figure.value_or(-1);
  return is_count && value >= 0 && value < 1e19 && value == std::floor(value)
             ? Json(static_cast<uint64_t>(value))
             : Json(figure.value);
}
inline Json accuracy_of(const Quantity& figure) {
  return figure.value ? Json(name_of(figure.accuracy)) : Json();
}

}  // namespace readshim
