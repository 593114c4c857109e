#include "analyzer/report/data/saved_result.h"

#include <fcntl.h>

#include <cstdio>
#include <filesystem>
#include <memory>

#include "analyzer/base/error.h"
#include "analyzer/report/data/json_values.h"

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
  static const Json kNull;
  const auto member = [&](const char* key) { return result.contains(key) ? &result[key] : &kNull; };
  if (member("schema")->is_number() && *member("schema") > kSchema)
    refuse("it is from a later version; upgrade readshim");
  if (member("totals")->is_object() && is_diff(result)) return result;
  if (!member("totals")->is_null())
    refuse("it is a report on a trace; name the trace's folder to get another format");
  if (*member("kind") == "prefetch")
    refuse("it is from `readshim prefetch`, whose result has no other format");
  if (!member("schema")->is_number() || is_diff(result) || !member("arms")->is_array() ||
      member("arms")->empty())
    refuse("it is no result of `readshim compare --format json`, and no trace");
  return result;
}

}  // namespace readshim
