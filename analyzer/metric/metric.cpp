#include "analyzer/metric/metric.h"

#include <langinfo.h>
#include <re2/re2.h>

#include <algorithm>
#include <clocale>

#include "analyzer/base/error.h"
#include "analyzer/base/text.h"
#include "analyzer/metric/printed_unit.h"

namespace readshim {
namespace {

// The text as a terminal would show it, with each redrawing of a line as a line of its own.
std::string as_shown(std::string text) {
  static const RE2 kRedraw(R"(\r|\x1b\[(?:[01]?G|[\d;]*[AFH]))", RE2::Latin1);
  static const RE2 kMoveRight(R"(\x1b\[\d*[CG])", RE2::Latin1);
  static const RE2 kOtherCode(
      R"(\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\)|[ -/]*[0-~])|[\x0e\x0f])", RE2::Latin1);
  RE2::GlobalReplace(&text, kRedraw, "\n");
  RE2::GlobalReplace(&text, kMoveRight, " ");
  RE2::GlobalReplace(&text, kOtherCode, "");
  std::string shown;
  for (const char c : text) {
    if (c != '\b') shown += c;
    if (c == '\b' && !shown.empty() && shown.back() != '\n') shown.pop_back();
  }
  return shown;
}

// The first digit of a number that stands alone, so that "p95 = 7" gives 7.
std::optional<size_t> first_digit(std::string_view text) {
  static const RE2 kDigit(R"((?:^|[^\w.]|\.\.)\.?(\d))", RE2::Latin1);
  re2::StringPiece digit;
  if (!RE2::PartialMatch({text.data(), text.size()}, kDigit, &digit)) return std::nullopt;
  return digit.data() - text.data();
}

// A separator that the pattern spells out beside a bracket, as in '(\d+),(\d+)', parts two fields.
void bar_spelled_separators(const std::string& pattern, NumberSearch& search) {
  const auto has = [&](const std::string& part) { return pattern.find(part) != std::string::npos; };
  for (const std::string separator : {",", ":", "\\."}) {
    if (has(separator + "(")) search.barred_before += separator.back();
    if (has(")" + separator)) search.barred_after += separator.back();
  }
}

bool contains(std::string_view whole, std::string_view part) {
  return whole.data() <= part.data() && part.data() + part.size() <= whole.data() + whole.size();
}

bool ends_before_exponent(std::string_view text) {
  static const RE2 kPower(R"((?:\b[\d.]*\d[eE]|10\^|10\*\*)[-+]?$)", RE2::Latin1);
  return RE2::PartialMatch({text.data(), text.size()}, kPower);
}

}  // namespace

Metric::Metric(const std::string& pattern, DecimalMark mark, bool ranks)
    : assumed_mark_(mark), ranks_(ranks) {
  RE2::Options options(RE2::Latin1);  // output is bytes, and need not be UTF-8
  options.set_log_errors(false);
  pattern_ = std::make_unique<RE2>(pattern, options);
  if (pattern_->ok()) return;
  const bool is_unsupported = pattern_->error_code() == RE2::ErrorBadPerlOp ||
                              pattern_->error_code() == RE2::ErrorBadEscape ||
                              pattern_->error_code() == RE2::ErrorBadNamedCapture;
  fail("bad --metric '{}': {}; {}write it like 'p95: ([0-9.,]+)'", printable(pattern),
       printable(pattern_->error()),
       is_unsupported ? "the syntax is RE2's, which has no look-around, back-reference or \\u, so " : "");
}

Metric::~Metric() = default;

void Metric::refuse(const std::string& text, const std::string& why) const {
  fail("--metric '{}' found '{}', {}", printable(pattern_->pattern()), excerpt(text), why);
}

std::optional<Reading> Metric::read(const std::string& output) {
  // The raw text comes second, for a pattern that spells out the colour codes.
  for (const std::string& text : {as_shown(output), output}) {
    const std::vector<std::string> lines = split(text, '\n');
    for (auto line = lines.rbegin(); line != lines.rend(); ++line) {
      auto reading = read_line(*line);
      if (!reading) continue;
      check_later_lines({line.base(), lines.end()});
      return reading;
    }
    if (pattern_->pattern().find_first_of("\\\x1b\r") == std::string::npos) break;
  }
  return std::nullopt;
}

std::optional<Reading> Metric::read_line(std::string_view line) {
  std::array<re2::StringPiece, 2> groups;
  const int count = pattern_->NumberOfCapturingGroups() > 0 ? 2 : 1;
  if (!pattern_->Match({line.data(), line.size()}, 0, line.size(), RE2::UNANCHORED, groups.data(), count))
    return std::nullopt;
  const std::string_view capture(groups[count - 1].data(), groups[count - 1].size());
  const auto digit = capture.find('\x1b') == std::string::npos ? first_digit(capture) : std::nullopt;
  if (!digit) return std::nullopt;
  const auto begin = static_cast<size_t>(capture.data() - line.data());
  NumberSearch search{begin + *digit, begin, begin + capture.size(), "", ""};
  bar_spelled_separators(pattern_->pattern(), search);
  const std::string_view text =
      settle_spaces(line, number_around(line, search), capture, {groups[0].data(), groups[0].size()});
  const DecimalMark mark = proven_mark_ != DecimalMark::unknown ? proven_mark_ : assumed_mark_;
  // No program groups thousands with a point unless it has shown a decimal comma; many ignore the locale.
  const bool has_point = text.find('.') != std::string::npos;
  const auto number = parse_printed_number(text, has_point ? proven_mark_ : mark);
  if (!number) refuse(std::string(text), "which is not a number; capture only the figure");

  const auto text_begin = static_cast<size_t>(text.data() - line.data());
  const size_t text_end = text_begin + text.size();
  if (ends_before_exponent(line.substr(0, text_begin)))
    refuse(std::string(text), "which is only an exponent; capture all of the number");
  const size_t inside_begin = std::max(text_begin, search.begin);
  const std::string_view inside = line.substr(inside_begin, std::min(text_end, search.end) - inside_begin);
  if (inside != text && parse_printed_number(inside, mark).value_or(PrintedNumber{}).value != number->value) {
    refuse(std::string(inside),
           fmt::format("which is only a part of '{}'; capture all of it, as '({})' does", printable(text),
                       text.find_first_not_of("0123456789.,") != std::string::npos ? ".*" : "[0-9.,]+"));
  }
  if ((number->value == 0 && ranks_) ||
      (text_begin > begin && line[text_begin - 1] == '-' &&
       (text_begin == 1 || std::isalnum(static_cast<unsigned char>(line[text_begin - 2])) == 0))) {
    refuse(std::string(capture), "and it needs a positive number; make the run longer, or print more digits");
  }

  const std::string word = number->is_duration ? "s" : unit_at_start_of(line.substr(text_end));
  const size_t word_end =
      number->is_duration || word.empty() ? text_end : line.find(word, text_end) + word.size();
  const auto match_begin = static_cast<size_t>(groups[0].data() - line.data());
  const bool has_unit = is_unit(word) || word_end <= match_begin + groups[0].size();
  constexpr size_t kContext = 40;
  const size_t shown_begin = std::clamp(match_begin, text_begin - std::min(text_begin, kContext), text_begin);
  const std::string_view shown = line.substr(shown_begin, (has_unit ? word_end : text_end) - shown_begin);
  Reading reading =
      in_first_unit({number->value, number->step, has_unit ? word : "", std::string(shown)}, word);
  check_convention(*number, reading);
  return reading;
}

// "1 200" is one number or two, and only the pattern can tell.
std::string_view Metric::settle_spaces(std::string_view line, std::string_view number,
                                       std::string_view capture, std::string_view match) const {
  static const RE2 kDigitsAndSpaces(R"(\([^()]*\[[^\]^]*(?: |\\s)[^\]]*\])", RE2::Latin1);
  static const RE2 kWildBefore(R"(\.[*+]\??(?: |\\[sb])?[*+]?\()", RE2::Latin1);
  static const RE2 kWildAfter(R"(\)(?: |\\[sb])?[*+]?\.[*+])", RE2::Latin1);
  const std::string_view whole = with_spaced_groups(line, number);
  if (whole == number) return number;
  const std::string& pattern = pattern_->pattern();
  if (contains(capture, whole) && RE2::PartialMatch(pattern, kDigitsAndSpaces)) return whole;
  const auto is_other_field = [&](std::string_view digit, const RE2& wildcard) {
    return contains(match, digit) && !contains(capture, digit) && !RE2::PartialMatch(pattern, wildcard);
  };
  const auto begin = static_cast<size_t>(number.data() - whole.data());
  const size_t end = begin + number.size();
  const bool starts_here = begin == 0 || is_other_field(whole.substr(begin - 2, 1), kWildBefore);
  const bool ends_here = end == whole.size() || is_other_field(whole.substr(end + 1, 1), kWildAfter);
  if (starts_here && ends_here) return number;
  refuse(std::string(whole),
         R"(which may be one number or several; capture one with '([0-9., ]+)', or spell out the others, )"
         R"(as in '\d+ (\d+) \d+')");
}

bool Metric::misses_only_by_unit(const std::string& line) const {
  static const RE2 kUpToUnit(R"(\D*\d+)", RE2::Latin1);
  constexpr size_t kLongestLine = 1000;
  if (line.size() > kLongestLine || RE2::PartialMatch(line, *pattern_)) return false;
  for (re2::StringPiece rest(line); RE2::Consume(&rest, kUpToUnit);) {
    const std::string word = unit_at_start_of({rest.data(), rest.size()});
    if (word.empty() || !convert_unit(word, first_word_)) continue;
    std::string changed = line;
    changed.replace(line.find(word, line.size() - rest.size()), word.size(), first_word_);
    if (RE2::PartialMatch(changed, *pattern_)) return true;
  }
  return false;
}

// A pattern that spells out "MB/s" passes over a result in "GB/s", and finds a line of progress. A line that
// is passed over in every run is taken to be about something else.
void Metric::check_later_lines(std::span<const std::string> lines) {
  if (!is_unit(first_word_)) return;
  const auto found = std::ranges::find_if(lines, [&](const auto& line) { return misses_only_by_unit(line); });
  const std::string skipped = found != lines.end() ? *found : "";
  if (!first_skipped_) first_skipped_ = skipped;
  if (first_skipped_->empty() == skipped.empty()) return;
  fail(
      "--metric '{}' passes over '{}' for its unit, and takes an earlier line; let the pattern match any "
      "unit",
      printable(pattern_->pattern()), excerpt(*first_skipped_ + skipped));
}

Reading Metric::in_first_unit(Reading reading, const std::string& word) {
  if (!first_) {
    first_ = reading;
    first_word_ = word;
  }
  const auto conversion = convert_unit(word, first_word_);
  if (!conversion) {
    refuse(
        reading.text,
        fmt::format("whose unit '{}' does not convert to the '{}' of '{}'; make the program print one unit",
                    printable(word), printable(first_word_), printable(first_->text)));
  }
  reading.value *= conversion->factor;
  reading.step = reading.step * conversion->factor + 2 * conversion->doubt * reading.value;
  reading.unit = first_->unit;
  return reading;
}

// "1,900" is 1900 or 1.9, and so is "1.900". A guess stands until another reading speaks against it.
void Metric::check_convention(const PrintedNumber& number, const Reading& reading) {
  if (number.is_ambiguous && proven_mark_ == DecimalMark::unknown) {
    guessed_ = reading;
    guessed_mark_ = number.mark;
  } else if (number.mark != DecimalMark::unknown) {
    proven_mark_ = number.mark;
  } else if (!number.is_duration) {
    whole_ = reading;
  }
  if (!guessed_) return;
  constexpr double kSuspect = 100;
  const bool was_disproved = proven_mark_ != DecimalMark::unknown && proven_mark_ != guessed_mark_;
  // "950" beside "1.900" is a count that gained a separator, not a figure that fell 500 times.
  const bool looks_grouped =
      whole_ && guessed_->step < whole_->step && whole_->value > kSuspect * guessed_->value;
  if (was_disproved || looks_grouped) {
    refuse(guessed_->text, fmt::format("whose separator is ambiguous beside '{}'; run with LC_ALL=C",
                                       printable(was_disproved ? reading.text : whole_->text)));
  }
}

DecimalMark decimal_mark_of_locale() {
  locale_t locale = newlocale(LC_NUMERIC_MASK, "", nullptr);
  if (locale == nullptr) return DecimalMark::unknown;
  const bool is_comma = *nl_langinfo_l(RADIXCHAR, locale) == ',';
  freelocale(locale);
  return is_comma ? DecimalMark::comma : DecimalMark::unknown;
}

}  // namespace readshim
