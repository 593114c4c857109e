// A figure that the program prints, found by the user's regular expression.
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>

#include "analyzer/metric/printed_number.h"

namespace re2 {
class RE2;
}

namespace readshim {

struct Reading {
  double value = 0;  // in `unit`
  double step = 0;   // the value is known to within half of this, either way
  std::string unit;  // that of the metric's first reading; may be empty
  std::string text;  // the match, and any unit after it
};

// Readings are ranked against each other, so this remembers how earlier ones were written.
class Metric {
 public:
  // Throws Error for a bad pattern. `mark` is the convention to assume for "1,900" until the output shows
  // one.
  // A metric that is only shown, and does not rank, may be 0.
  explicit Metric(const std::string& pattern, DecimalMark mark = DecimalMark::unknown, bool ranks = true);
  ~Metric();

  // From the last line that has a figure; nothing if none has. Throws Error, with the cause, for a figure
  // that could be misread.
  std::optional<Reading> read(const std::string& output);

 private:
  std::optional<Reading> read_line(std::string_view line);
  std::string_view settle_spaces(std::string_view line, std::string_view number, std::string_view capture,
                                 std::string_view match) const;
  bool misses_only_by_unit(const std::string& line) const;
  void check_later_lines(std::span<const std::string> lines);
  Reading in_first_unit(Reading reading, const std::string& word);
  void check_convention(const PrintedNumber& number, const Reading& reading);
  [[noreturn]] void refuse(const std::string& text, const std::string& why) const;

  std::unique_ptr<re2::RE2> pattern_;
  DecimalMark assumed_mark_;
  bool ranks_;
  DecimalMark proven_mark_ = DecimalMark::unknown;
  std::optional<Reading> first_;
  std::string first_word_;          // after the first reading's number, whether or not it is a unit
  std::optional<Reading> guessed_;  // the latest reading that was ambiguous when it was made
  DecimalMark guessed_mark_ = DecimalMark::unknown;
  std::optional<Reading> whole_;              // the latest with no separator
  std::optional<std::string> first_skipped_;  // the first output's later line in another unit, or empty
};

// The convention of the locale that the environment names, which the measured program inherits.
DecimalMark decimal_mark_of_locale();

}  // namespace readshim
