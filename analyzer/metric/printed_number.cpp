#include "analyzer/metric/printed_number.h"

#include <fmt/format.h>
#include <re2/re2.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <vector>

#include "analyzer/metric/printed_unit.h"

namespace readshim {
namespace {

// Separate thousands and nothing else: an apostrophe of either kind, an underscore, and no-break spaces.
constexpr std::array<std::string_view, 5> kGroupMarks{"'", "\u2019", "_", "\u00a0", "\u202f"};
constexpr const char* kDuration =
    R"((?:\d+(?:h|min|m) ?)*\d+s ?\d+(?:\.\d+)?ms\b|)"
    R"(\d+ days?,? \d+:\d\d:\d\d(?:\.\d+)?|(?:\d+ ?(?:days?|d|hours?|hrs?|h|minutes?|mins?|m),? ?(?:and )?)+)"
    R"(\d+(?:[.,]\d+)? ?(?:hours?|hrs?|h|minutes?|mins?|ms|m|seconds?|secs?|s)\b)";
// In bytes: a multiplication sign of any kind, and a ten.
constexpr const char* kTimesTen = R"( ?(?:[x*]|\xc3\x97|\xc2\xb7) ?10)";

bool is_digit(char c) { return c >= '0' && c <= '9'; }

// The digits of "1,234,567" or "12,34,567".
std::optional<std::string> without_groups(std::string text) {
  static const RE2 kGrouped(R"(\d*|[1-9]\d{0,2}(?:(?:_\d{3})*|(?:_\d{2})*)_\d{3})");
  std::ranges::replace_if(
      text, [](char c) { return c == '.' || c == ','; }, '_');
  if (!RE2::FullMatch(text, kGrouped)) return std::nullopt;
  std::erase(text, '_');
  return text;
}

// Reads `digits` by one convention.
std::optional<PrintedNumber> parse_with(const std::string& digits, const std::string& exponent, char mark) {
  const size_t at = std::min(digits.find(mark), digits.size());
  const auto whole = without_groups(digits.substr(0, at));
  const std::string fraction = digits.substr(std::min(at + 1, digits.size()));
  if (!whole || !std::ranges::all_of(fraction, is_digit)) return std::nullopt;
  // printf's %g keeps six digits and drops trailing zeros, so "2e+06" is not rounded to a million.
  const size_t decimals = !exponent.empty() && fraction.empty() ? 5 : fraction.size();
  PrintedNumber number;
  number.value = std::strtod((*whole + "." + fraction + exponent).c_str(), nullptr);
  number.step = std::strtod(("1" + exponent).c_str(), nullptr) / std::pow(10, decimals);
  if (digits.find_first_of(".,") != std::string::npos)
    number.mark = mark == '.' ? DecimalMark::point : DecimalMark::comma;
  return std::isfinite(number.value) ? std::optional(number) : std::nullopt;
}

std::optional<PrintedNumber> parse_plain(std::string text, DecimalMark known) {
  static const RE2 kPower(fmt::format(R"({}(?:\^|\*\*))", kTimesTen), RE2::Latin1);
  RE2::Replace(&text, kPower, "e");
  std::ranges::replace(text, ' ', '_');
  for (const std::string_view mark : kGroupMarks) {
    for (size_t at = 0; (at = text.find(mark, at)) != std::string::npos; ++at)
      text.replace(at, mark.size(), "_");
  }
  static const RE2 kShape(R"(([\d.,_]*\d)([eE][-+]?\d+)?)");
  std::string digits;
  std::string exponent;
  if (!RE2::FullMatch(text, kShape, &digits, &exponent)) return std::nullopt;
  const auto with_point = parse_with(digits, exponent, '.');
  const auto with_comma = parse_with(digits, exponent, ',');
  if (!with_point || !with_comma) return with_point ? with_point : with_comma;
  PrintedNumber number = known == DecimalMark::comma ? *with_comma : *with_point;
  number.is_ambiguous = with_point->value != with_comma->value;
  return number;
}

// Each part is a number and the seconds in its unit.
std::optional<PrintedNumber> add_parts(const std::vector<std::pair<std::string, double>>& parts) {
  PrintedNumber sum{0, INFINITY, true};
  double last_unit = INFINITY;
  for (auto [text, unit] : parts) {
    std::ranges::replace(text, ',', '.');
    const auto part = parse_plain(text, DecimalMark::point);
    if (!part || unit >= last_unit || part->value * unit >= last_unit) return std::nullopt;
    sum.value += part->value * unit;
    sum.step = part->step * unit;
    last_unit = unit;
  }
  return sum;
}

// The length of the separator that starts `text`, or that ends it.
size_t separator_length(std::string_view text, bool at_end) {
  const auto has = [&](std::string_view mark) {
    return at_end ? text.ends_with(mark) : text.starts_with(mark);
  };
  if (has(".") || has(",") || has(":")) return 1;
  const auto* found = std::ranges::find_if(kGroupMarks, has);
  return found != kGroupMarks.end() ? found->size() : 0;
}

// Digits, and the separators between them that are not in `barred`.
std::string_view digits_around(std::string_view line, const NumberSearch& search, std::string_view barred) {
  const auto is_barred = [&](char c, bool outside, std::string_view spelled) {
    return barred.find(c) != std::string::npos || (outside && spelled.find(c) != std::string::npos);
  };
  const auto start_of_digits = [&](size_t at) {
    while (at > 0 && is_digit(line[at - 1])) --at;
    return at;
  };
  size_t begin = start_of_digits(search.position);
  while (const size_t length = separator_length(line.substr(0, begin), true)) {
    const size_t separator = begin - length;
    if (is_barred(line[separator], separator < search.begin, search.barred_before)) break;
    const size_t earlier = start_of_digits(separator);
    const char before = earlier > 0 ? line[earlier - 1] : ' ';
    const bool after_word = std::isalpha(static_cast<unsigned char>(before)) != 0;
    const bool is_point = line[separator] == '.';
    if (earlier == separator && is_point && !after_word && before != '.') begin = separator;  // ".5"
    if (earlier == separator || (after_word && !is_point)) break;  // digits in a word are a label: "p95:12"
    begin = earlier;
  }
  size_t end = search.position;
  for (size_t next = end; next < line.size() && is_digit(line[next]);) {
    for (end = next; end < line.size() && is_digit(line[end]);) ++end;
    next = end + separator_length(line.substr(end), false);
    if (next > end && is_barred(line[end], end >= search.end, search.barred_after)) break;
  }
  // A power that cannot be read, such as a superscript, is taken in so that the whole is no number.
  static const RE2 kExponent(R"([eE][-+]?\d+|)" + std::string(kTimesTen) +
                                 R"((?:(?:\^|\*\*)[-+]?\d+|(?:\^|\xc2[\xb2\xb3\xb9]|\xe2\x81)\S+))",
                             RE2::Latin1);
  re2::StringPiece rest(line.data() + end, line.size() - end);
  RE2::Consume(&rest, kExponent);
  return line.substr(begin, line.size() - rest.size() - begin);
}

}  // namespace

std::optional<PrintedNumber> parse_printed_number(std::string_view text, DecimalMark known) {
  static const RE2 kClock(R"((?:(\d+):)?(\d+):(\d\d(?:[.,]\d+)?))");
  static const RE2 kWhole(kDuration);
  static const RE2 kPart(R"(([\d.,]+) ?([a-z]+),? ?(?:and )?)");
  static const RE2 kDaysAndClock(R"((\d+) days?,? (\d+):(\d\d):([\d.]+))");
  const std::string copy(text);
  std::array<std::string, 4> words;
  auto& [first, second, third, fourth] = words;
  if (RE2::FullMatch(copy, kDaysAndClock, &first, &second, &third, &fourth))
    return add_parts({{first, 86'400}, {second, 3600}, {third, 60}, {fourth, 1}});
  if (RE2::FullMatch(copy, kClock, &first, &second, &third))
    return add_parts({{first.empty() ? "0" : first, first.empty() ? 1e18 : 3600}, {second, 60}, {third, 1}});
  if (!RE2::FullMatch(copy, kWhole)) return parse_plain(copy, known);
  std::vector<std::pair<std::string, double>> parts;
  for (re2::StringPiece rest(copy); RE2::Consume(&rest, kPart, &first, &second);)
    parts.emplace_back(first, seconds_in(second).value_or(0));
  return add_parts(parts);
}

std::string_view number_around(std::string_view line, const NumberSearch& search) {
  constexpr size_t kReach = 64;
  static const RE2 kAnyDuration(kDuration, RE2::Latin1);
  const re2::StringPiece text(line.data(), std::min(line.size(), search.position + kReach));
  re2::StringPiece found;
  for (size_t at = search.position - std::min(search.position, kReach);
       kAnyDuration.Match(text, at, text.size(), RE2::UNANCHORED, &found, 1);) {
    const auto begin = static_cast<size_t>(found.data() - line.data());
    at = begin + found.size();
    const std::string_view duration = line.substr(begin, found.size());
    if (begin <= search.position && search.position < at && parse_printed_number(duration, {}))
      return duration;
  }
  // What is not one number as a whole may be a list of them, as in "3,14,15".
  const std::string_view whole = digits_around(line, search, "");
  return parse_printed_number(whole, {}) ? whole : digits_around(line, search, ",:");
}

std::string_view with_spaced_groups(std::string_view line, std::string_view number) {
  static const RE2 kLaterGroup(R"(\d{3}(?:[.,]\d+)?)");
  static const RE2 kFirstGroup(R"([1-9]\d{0,2})");
  // Digits that end a word, a date or a time of day start no number.
  static const RE2 kBefore(R"((?:^|[^\w.,:/-]|(?:^|\D)[.,:/-])([1-9]\d{0,2} (?:\d{3} )*)$)", RE2::Latin1);
  static const RE2 kAfter(R"(^((?: \d{3})+(?:[.,]\d+)?)(?:\D|$))", RE2::Latin1);
  const auto begin = static_cast<size_t>(number.data() - line.data());
  const std::string text(number);
  std::string before;
  std::string after;
  if (RE2::FullMatch(text, kLaterGroup)) RE2::PartialMatch({line.data(), begin}, kBefore, &before);
  if (before.empty() ? RE2::FullMatch(text, kFirstGroup) : text.size() == 3)
    RE2::PartialMatch(std::string(line.substr(begin + text.size())), kAfter, &after);
  return line.substr(begin - before.size(), before.size() + text.size() + after.size());
}

}  // namespace readshim
