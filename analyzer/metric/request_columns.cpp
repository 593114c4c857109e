#include "analyzer/metric/request_columns.h"

#include <algorithm>
#include <cmath>
#include <ctime>

#include "analyzer/base/error.h"
#include "analyzer/metric/printed_unit.h"

namespace readshim {
namespace {

using Words = std::vector<std::string>;

// "responseTime (ms)" has the words response, time and ms.
Words words_of(const std::string& title) {
  Words words(1);
  char last = 0;
  for (const char c : title) {
    const auto byte = static_cast<unsigned char>(c);
    const bool is_letter = std::isalpha(byte) != 0 || byte >= 0x80;
    if (!is_letter || (std::isupper(byte) != 0 && std::islower(static_cast<unsigned char>(last)) != 0))
      words.emplace_back();
    if (is_letter) words.back() += static_cast<char>(std::tolower(byte));
    last = c;
  }
  std::erase(words, "");
  return words;
}

bool has_any(const Words& words, std::initializer_list<std::string_view> wanted) {
  return std::ranges::find_first_of(words, wanted) != words.end();
}

std::optional<double> unit_in(const Words& words) {
  for (const std::string& word : words) {
    if (word == "millis" || word == "micros" || word == "nanos") return seconds_in(word + "econds");
    if (const auto seconds = seconds_in(word); seconds <= 1.0 && seconds) return seconds;
  }
  return std::nullopt;
}

std::optional<uint64_t> parse_date(const std::string& text, uint64_t near_ns) {
  std::tm parts{};
  const char* rest =
      strptime(text.c_str(), text.find('T') == 10 ? "%Y-%m-%dT%H:%M:%S" : "%Y-%m-%d %H:%M:%S", &parts);
  if (rest == nullptr) return std::nullopt;
  double fraction = 0;
  if (*rest == '.' || *rest == ',') {
    double place = 1;
    for (++rest; std::isdigit(static_cast<unsigned char>(*rest)) != 0; ++rest)
      fraction += (*rest - '0') * (place /= 10);
  }
  const auto in_ns = [&](std::time_t seconds) {
    return static_cast<uint64_t>(seconds) * 1'000'000'000 + static_cast<uint64_t>(fraction * 1e9);
  };
  std::tm local = parts;
  local.tm_isdst = -1;
  const std::time_t as_utc = timegm(&parts);
  while (*rest == ' ') ++rest;
  if (std::tm zone{}; *rest != '\0' && strptime(rest, "%z", &zone) != nullptr)
    return in_ns(as_utc - zone.tm_gmtoff);
  return std::ranges::min(std::array{in_ns(as_utc), in_ns(std::mktime(&local))}, {},
                          [&](uint64_t ns) { return std::max(ns, near_ns) - std::min(ns, near_ns); });
}

}  // namespace

RequestColumns columns_titled(const Words& titles) {
  // JMeter's own: its Latency is only until the first byte.
  if (titles.size() > 2 && titles[0] == "timeStamp" && titles[1] == "elapsed") return {{}, {}, 0, 1, 1e-3};
  RequestColumns columns;
  Words latencies;
  std::optional<size_t> bare_time;
  for (size_t i = 0; i < titles.size(); ++i) {
    const Words words = words_of(titles[i]);
    const auto take = [&](std::optional<size_t>& column) { column = column.value_or(i); };
    if (has_any(words, {"latency", "lat", "duration", "elapsed", "took", "rtt", "rt"}) ||
        (has_any(words, {"response", "resp", "service"}) && (has_any(words, {"time"}) || unit_in(words)))) {
      take(columns.latency);
      latencies.push_back("'" + excerpt(titles[i], 40) + "'");
    } else if (has_any(words, {"bytes", "size"})) {
      continue;
    } else if (has_any(words, {"start", "started", "begin", "sent", "starttime"})) {
      take(columns.start);
    } else if (has_any(words, {"end", "ended", "finish", "finished", "done", "completed", "endtime"})) {
      take(columns.end);
    } else if (has_any(words, {"timestamp", "stamp", "ts", "t", "epoch", "date", "datetime", "when", "at",
                               "unix"})) {
      take(columns.moment);
    } else if (has_any(words, {"time"}) || (words.size() == 1 && unit_in(words))) {
      const bool has_moment = columns.start || columns.end || columns.moment || bare_time;
      take(unit_in(words) && has_moment ? columns.latency : bare_time);
    }
  }
  if (!columns.moment) columns.moment = bare_time;
  if (latencies.size() > 1)
    fail("each of its columns {} could be the latency; keep only one", join(latencies, " and "));
  if (!columns.start && !columns.end && !columns.moment)
    fail(
        "it has no column for the time of a request; title one start, end or timestamp, in seconds since "
        "1970 or as a date");
  if (!columns.latency && !(columns.start && columns.end))
    fail("it has no column for the latency; title one latency_ms, latency_us or latency_s");
  if (columns.latency) columns.unit_seconds = unit_in(words_of(titles[*columns.latency]));
  return columns;
}

std::optional<uint64_t> parse_moment(const std::string& text, uint64_t near_ns) {
  char* end = nullptr;
  const long double number = std::strtold(text.c_str(), &end);
  if (text.empty() || *end != '\0') return parse_date(text, near_ns);
  constexpr long double kLargestRatio = 2;
  for (const long double unit_ns : {1e9L, 1e6L, 1e3L, 1.0L}) {
    const long double ns = number * unit_ns;
    if (ns > near_ns / kLargestRatio && ns < near_ns * kLargestRatio) return static_cast<uint64_t>(ns);
  }
  fail(
      "its time {} is not counted from 1970, so it cannot be held against our clock; log the time of day, as "
      "time.time() or Date.now() gives it",
      excerpt(text, 40));
}

}  // namespace readshim
