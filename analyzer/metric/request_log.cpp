#include "analyzer/metric/request_log.h"

#include <algorithm>
#include <boost/tokenizer.hpp>
#include <cmath>
#include <filesystem>

#include "analyzer/base/error.h"
#include "analyzer/base/file.h"
#include "analyzer/base/lists.h"
#include "analyzer/base/machine.h"
#include "analyzer/metric/printed_unit.h"
#include "analyzer/metric/request_columns.h"
#include "shim/abi/words.h"

namespace readshim {
namespace {

namespace fs = std::filesystem;
using Row = std::vector<std::string>;

// As a spreadsheet or PowerShell may save it. The characters that matter here are all ASCII.
std::string without_encoding(std::string_view text) {
  if (text.starts_with("\xef\xbb\xbf")) return std::string(text.substr(3));
  if (!text.starts_with("\xff\xfe") && !text.starts_with("\xfe\xff")) return std::string(text);
  std::string narrow;
  for (size_t i = text[0] == '\xff' ? 2 : 3; i < text.size(); i += 2)
    narrow += text[i] == '\xb5' ? 'u' : text[i];
  return narrow;
}

Row fields_of(const std::string& line, char separator) {
  using Separator = boost::escaped_list_separator<char>;
  Row fields;
  for (const std::string& field :
       boost::tokenizer<Separator>(line, Separator("", std::string(1, separator), "\""))) {
    if (separator != ' ' || !field.empty()) fields.emplace_back(abi::trim(field));
  }
  return fields;
}

bool is_whole_number(const std::string& text) {
  return !text.empty() && text.find_first_not_of("0123456789") == std::string::npos;
}

// client, transaction, microseconds, script, and the end in seconds and microseconds; then perhaps the lag
// and the retries.
bool is_pgbench(const Row& row) {
  return row.size() >= 6 && is_whole_number(row[0]) && is_whole_number(row[4]) && is_whole_number(row[5]);
}

Request pgbench_request(const Row& row) {
  constexpr size_t kDigitsOfEpoch = 10;
  if (!is_pgbench(row)) fail("it is not as pgbench -l writes it");
  if (row[0].size() >= kDigitsOfEpoch)
    fail("it has sums for intervals, and not requests; leave out pgbench's --aggregate-interval");
  const auto number = [&](size_t i) { return std::strtoull(row[i].c_str(), nullptr, 10); };
  const uint64_t end = number(4) * 1'000'000'000 + number(5) * 1000;
  if (!is_whole_number(row[2])) return {end, end, 0, false};  // skipped, or failed
  return {end - std::min<uint64_t>(end, number(2) * 1000), end, static_cast<double>(number(2)) / 1e6};
}

class CsvLog {
 public:
  CsvLog(const std::string& first_line, uint64_t near_ns) : near_ns_(near_ns) {
    for (const char separator : {'|', ',', ';', '\t'}) {
      if (first_line.find(separator) != std::string::npos) separator_ = separator;
    }
    titles_ = fields_of(first_line, separator_);
    if (titles_.size() < 2) fail("it needs two columns, a time and a latency");
    if (std::isdigit(static_cast<unsigned char>(titles_[0].c_str()[0])) == 0) {
      columns_ = columns_titled(titles_);
    } else if (titles_.size() == 2) {
      columns_ = {{}, {}, 0, 1, {}};
      titles_.clear();
    } else {
      fail("it has no titles, so its columns are unknown; start it with a line such as start,latency_ms");
    }
  }

  // Nothing for a line of titles.
  std::optional<Request> request_in(const std::string& line) {
    const Row row = fields_of(line, separator_);
    if (row == titles_) return std::nullopt;
    const std::optional<uint64_t> start = moment_in(row, columns_.start);
    const std::optional<uint64_t> end = moment_in(row, columns_.end);
    if (start && end && *end < *start) fail("the request ends before it starts");
    const std::optional<double> seconds =
        columns_.latency && (columns_.unit_seconds || !start || !end)
            ? latency_in(row)
            : static_cast<double>(end.value_or(0) - start.value_or(0)) / 1e9;
    const auto ns = static_cast<uint64_t>(seconds.value_or(0) * 1e9);
    if (start || end)
      return Request{start.value_or(end.value_or(0) - ns), end.value_or(start.value_or(0) + ns),
                     seconds.value_or(0), seconds.has_value()};
    const uint64_t moment = moment_in(row, columns_.moment).value_or(0);
    return Request{moment - ns, moment + ns, seconds.value_or(0), seconds.has_value()};
  }

  bool has_fine_times() const { return has_fine_times_; }

 private:
  std::string field(const Row& row, size_t column) {
    if (column >= row.size()) fail("it has too few columns");
    std::string text = row[column];
    if (separator_ == ',') return text;
    // Where one mark is the decimal one, the other may part thousands.
    if (const size_t at = text.find_first_of(",.");
        at != std::string::npos && text.find(':') == std::string::npos) {
      if (decimal_mark_ != 0 && decimal_mark_ != text[at])
        fail("'{}' is ambiguous, since other numbers have '{}' as their decimal mark", excerpt(text, 40),
             decimal_mark_);
      decimal_mark_ = text[at];
    }
    std::ranges::replace(text, ',', '.');
    return text;
  }

  std::optional<uint64_t> moment_in(const Row& row, std::optional<size_t> column) {
    if (!column) return std::nullopt;
    const std::optional<uint64_t> moment = parse_moment(field(row, *column), near_ns_);
    if (!moment)
      fail("'{}' is neither seconds since 1970 nor a date such as 2026-01-31T12:00:00.123Z",
           excerpt(row[*column], 40));
    has_fine_times_ = has_fine_times_ || *moment % 100'000'000 != 0;
    return moment;
  }

  std::optional<double> latency_in(const Row& row) {
    const std::string text = field(row, columns_.latency.value_or(0));
    if (text.empty() || text == "-" || text == "NA" || text == "NaN" || text == "nan") return std::nullopt;
    char* end = nullptr;
    const double number = std::strtod(text.c_str(), &end);
    const std::string_view word = abi::trim(end);
    const std::optional<double> unit = word.empty() ? columns_.unit_seconds : seconds_in(word);
    if (end == text.c_str() || !(number >= 0) || (!word.empty() && !unit) || number * unit.value_or(0) > 1e6)
      fail("'{}' is not a latency", excerpt(text, 40));
    if (!unit)
      fail("its latency {} could be in s, ms or us; {}", excerpt(text, 40),
           titles_.empty() ? "start it with a line such as start,latency_ms"
                           : "put the unit in the column's title, as in latency_ms");
    return number * *unit;
  }

  uint64_t near_ns_;
  char separator_ = ' ';
  char decimal_mark_ = 0;
  Row titles_;
  RequestColumns columns_;
  bool has_fine_times_ = false;
};

std::vector<std::string> files_of(const std::string& path) {
  std::error_code error;
  if (fs::is_regular_file(path, error)) return {path};
  if (fs::exists(path, error))
    fail("cannot use '{}' as --latencies: it must be an ordinary file", printable(path));
  const fs::path prefix = fs::absolute(path + ".", error);
  std::vector<std::string> files;
  for (const auto& entry : fs::directory_iterator(prefix.parent_path(), error)) {
    const std::string name = entry.path();
    if (name.starts_with(prefix.string()) &&
        name.find_first_not_of("0123456789.", prefix.string().size()) == std::string::npos)
      files.push_back(name);
  }
  return files;
}

// pgbench gives each further thread a file of its own, named after the first's.
std::vector<std::string> with_other_threads(std::vector<std::string> files, const std::string& path) {
  for (int thread = 1; files.size() == static_cast<size_t>(thread) && files[0] == path; ++thread) {
    if (const std::string other = fmt::format("{}.{}", path, thread); File::regular(other))
      files.push_back(other);
  }
  return files;
}

}  // namespace

std::vector<Request> parse_request_log(std::string_view bytes, const std::string& name, TimeSpan span) {
  std::string text = without_encoding(bytes);
  if (std::ranges::count(text, '\n') == 0) std::ranges::replace(text, '\r', '\n');
  // The load may be in the midst of writing the last line.
  text.resize(text.rfind('\n') + 1);
  std::vector<Request> requests;
  std::optional<CsvLog> csv;
  size_t rows = 0;
  size_t number = 0;
  try {
    for (const std::string& whole : split(text, '\n')) {
      ++number;
      const std::string line = whole.substr(0, whole.find_last_not_of(" \r") + 1);
      if (line.find_first_not_of(",;\t") == std::string::npos || line.starts_with('#') ||
          line.starts_with("sep="))
        continue;
      if (rows++ == 0 && !is_pgbench(fields_of(line, ' '))) csv.emplace(line, span.to_ns);
      const std::optional<Request> request =
          csv ? csv->request_in(line) : std::optional(pgbench_request(split(line, ' ')));
      if (request && request->from_ns >= span.from_ns && request->from_ns <= span.to_ns)
        requests.push_back(*request);
    }
  } catch (const Error& error) {
    fail("cannot use line {} of '{}': {}", number, printable(name), error.what());
  }
  constexpr size_t kTellingRows = 20;
  if (csv && rows > kTellingRows && !csv->has_fine_times())
    fail(
        "cannot use '{}': its times are too coarse to tell which slice a request was in; log milliseconds or "
        "finer",
        printable(name));
  return requests;
}

std::vector<Request> read_request_log(const std::string& path, TimeSpan span, bool must_have_some) {
  const std::vector<std::string> files = with_other_threads(files_of(path), path);
  std::vector<Request> requests;
  for (const std::string& file : files) {
    const std::optional<std::string> text = read_text(file, File::regular(file).size());
    if (!text) fail("cannot read '{}': {}", printable(file), describe_errno());
    append(requests, parse_request_log(*text, file, span));
  }
  if (must_have_some && files.empty())
    fail("the load wrote no '{}', which --latencies names; for pgbench, add -l and give its --log-prefix",
         printable(path));
  if (must_have_some && requests.empty())
    fail(
        "'{}' has no request from the time of the comparison. The load must write it as it goes or as it "
        "ends, by a clock that agrees with this machine's",
        printable(path));
  return requests;
}

bool check_request_log(const std::string& path) {
  constexpr size_t kStart = 16 << 10;
  return std::ranges::any_of(files_of(path), [](const std::string& file) {
    return !parse_request_log(read_text(file, kStart).value_or(""), file, {0, realtime_ns()}).empty();
  });
}

}  // namespace readshim
