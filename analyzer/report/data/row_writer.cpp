#include "analyzer/report/data/row_writer.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <utility>

#include "analyzer/report/data/json_values.h"

namespace readshim {
namespace {

template <class Number>
void append_number(std::string& text, Number number) {
  std::array<char, 32> digits{};
  text.append(digits.data(), std::to_chars(digits.begin(), digits.end(), number).ptr);
}

bool needs_no_escapes(const std::string& text) {
  return std::ranges::all_of(text, [](char c) { return c >= ' ' && c <= '~' && c != '"' && c != '\\'; });
}

}  // namespace

void append_json(std::string& text, const Json& value) {
  if (value.is_number_unsigned()) {
    append_number(text, value.get<uint64_t>());
  } else if (value.is_null() || value.is_boolean()) {
    text += value.is_null() ? "null" : value.get<bool>() ? "true" : "false";
  } else if (value.is_number_float() && std::isfinite(value.get<double>())) {
    // A reader that has types must still get a float.
    const size_t start = text.size();
    append_number(text, value.get<double>());
    if (text.find_first_of(".e", start) == std::string::npos) text += ".0";
  } else if (value.is_string() && needs_no_escapes(value.get_ref<const std::string&>())) {
    text.append(1, '"').append(value.get_ref<const std::string&>()).push_back('"');
  } else {
    text += value.is_array() && value.empty() ? "[]" : dump(value, -1);
  }
}

void JsonRow::start_member(std::string_view key) {
  if (std::exchange(is_finished_, false)) text_ = "{";
  const size_t comma = text_.back() != '{' ? 1 : 0;
  const size_t start = text_.size();
  text_.resize(start + comma + key.size() + 3, '"');
  if (comma != 0) text_[start] = ',';
  key.copy(&text_[start + comma + 1], key.size());
  text_.back() = ':';
}

void JsonRow::add(std::string_view key, const Json& value) {
  start_member(key);
  append_json(text_, value);
}

void JsonRow::open(std::string_view key) {
  start_member(key);
  text_ += '{';
}

std::string_view JsonRow::finish() {
  close();
  is_finished_ = true;
  return text_;
}

}  // namespace readshim
