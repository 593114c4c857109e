#include "analyzer/report/data/saved_result.h"

#include <fcntl.h>

#include <cstdio>
#include <filesystem>
#include <memory>

#include "analyzer/base/error.h"
#include "analyzer/report/data/json_rows.h"

namespace readshim {

std::optional<Json> load_result(const std::string& path) {
  // It may be a pipe, and one that has no writer must not be waited for.
  const int fd = open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC);
  const auto close_stream = [](FILE* stream) { (void)std::fclose(stream); };
  const std::unique_ptr<FILE, decltype(close_stream)> file(fdopen(fd, "r"));
  if (!file || std::filesystem::is_directory(path)) return std::nullopt;
  fcntl(fd, F_SETFL, 0);
  int first = ' ';
  while (std::isspace(first) != 0) first = std::getc(file.get());
  constexpr int kByteOrderMark = 0xef;
  if (first != '{' && first != kByteOrderMark && !path.ends_with(".json")) return std::nullopt;
  (void)std::ungetc(first, file.get());
  const auto refuse = [&](const std::string& why) { fail("cannot show '{}': {}", printable(path), why); };
  Json result;
  try {
    constexpr int kMaxDepth = 16;
    result = Json::parse(file.get(), [&](int depth, Json::parse_event_t, Json&) {
      if (depth > kMaxDepth) refuse("it is nested more deeply than any result");
      return true;
    });
  } catch (const Json::exception&) {
    refuse("it is not whole, valid JSON; save a result with `readshim compare --format json -o FILE`");
  }
  const Field field(result);
  if (field["schema"].number() > kSchema) refuse("it is from a later version; upgrade readshim");
  if (kind_of(result) == "diff" && field["totals"].json().is_object()) return result;
  if (field["totals"]) refuse("it is a report on a trace; name the trace's folder to get another format");
  if (!field["schema"].number() || kind_of(result) == "diff" || field["arms"].items().empty())
    refuse("it is no result of `readshim compare --format json`, and no trace");
  return result;
}

std::string kind_of(const Json& result) {
  std::string kind = Field(result)["kind"].bytes();
  return kind == "tune" || kind == "replay" || kind == "diff" ? kind : "compare";
}

Field Field::operator[](const char* key) const {
  static const Json kNull;
  return Field(json_->is_object() && json_->contains(key) ? json_->at(key) : kNull);
}

std::vector<Field> Field::items() const {
  return json_->is_array() ? std::vector<Field>(json_->begin(), json_->end()) : std::vector<Field>();
}

std::optional<double> Field::number() const {
  constexpr double kLargest = 1e18;  // so that it can be a count; no figure is negative
  if (!json_->is_number() || *json_ < 0 || *json_ > kLargest) return std::nullopt;
  return json_->get<double>();
}

std::optional<bool> Field::flag() const {
  return json_->is_boolean() ? std::optional(json_->get<bool>()) : std::nullopt;
}

std::string Field::bytes() const { return json_->is_string() ? unescape(json_->get<std::string>()) : ""; }

std::string Field::name() const { return printable(bytes()); }

std::string Field::words() const {
  if (!json_->is_string()) return "";
  // printable() would change a backslash, so it gets only what lies between them.
  std::vector<std::string> parts = split(json_->get<std::string>() + "\\", '\\');
  for (std::string& part : parts) part = printable(part);
  return join(parts, "\\");
}

std::string Field::command() const {
  std::vector<std::string> words;
  for (const Field word : items()) words.push_back(word.bytes());
  return shell_command(words);
}

Accuracy Field::accuracy() const {
  for (const Accuracy accuracy : {Accuracy::upper, Accuracy::lower, Accuracy::estimate}) {
    if (bytes() == name_of(accuracy)) return accuracy;
  }
  return Accuracy::exact;
}

std::optional<Speedup> Field::speedup() const {
  const Field& own = *this;
  const auto estimate = own["estimate"].number();
  return estimate ? std::optional(Speedup{*estimate, own["low"].number(), own["high"].number()})
                  : std::nullopt;
}

std::vector<Finding> Field::findings() const {
  std::vector<Finding> findings;
  for (const Field one : items()) {
    const std::string severity = one["severity"].bytes();
    findings.push_back({one["id"].name(),
                        severity == "error"  ? Severity::error
                        : severity == "info" ? Severity::info
                                             : Severity::warning,
                        one["message"].words(), one["command"].words()});
  }
  return findings;
}

}  // namespace readshim
