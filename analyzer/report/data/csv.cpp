#include "analyzer/report/data/csv.h"

#include <algorithm>

namespace readshim {

std::string csv_text(std::string_view bytes) {
  std::string text = printable(bytes);
  if (!text.empty() && std::string_view("=+-@'").find(text[0]) != std::string_view::npos)
    text.insert(text.begin(), '\'');
  // Some locales split fields at semicolons.
  if (text.find_first_of(",;\"") == std::string::npos) return text;
  std::string quoted = "\"";
  for (const char c : text) quoted.append(c == '"' ? 2 : 1, c);
  return quoted + "\"";
}

std::string CsvRow::heading() const {
  std::string text = join(paths_, ",") + "\n";
  std::ranges::replace(text, '/', '_');
  return text;
}

void CsvRow::add(std::string_view key, const Json& value) {
  if (value.is_null()) return;
  if (value.is_structured()) {
    open(key);
    for (const auto& member : value.items()) add(member.key(), member.value());
    return close();
  }
  const auto found = std::ranges::find_if(paths_, [&](const std::string& path) {
    return path.size() == prefix_.size() + key.size() && path.ends_with(key) && path.starts_with(prefix_);
  });
  if (found == paths_.end()) return;
  std::string& field = fields_[static_cast<size_t>(found - paths_.begin())];
  if (!value.is_string()) return append_json(field, value);
  field = csv_text(unescape(value.get_ref<const std::string&>()));
}

void CsvRow::open(std::string_view key) {
  prefix_sizes_.push_back(prefix_.size());
  prefix_.append(key).push_back('/');
}

void CsvRow::close() {
  prefix_.resize(prefix_sizes_.back());
  prefix_sizes_.pop_back();
}

std::string CsvRow::line() {
  std::string text;
  for (std::string& field : fields_) {
    text += field;
    text += ',';
    field.clear();
  }
  text.back() = '\n';
  return text;
}

}  // namespace readshim
