// Numbers as programs print them: "1,900", "1,90", "1.234,5", "2e3", "1m50s", "1:50.0".
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace readshim {

enum class DecimalMark : uint8_t { unknown, point, comma };

struct PrintedNumber {
  double value = 0;
  double step = 1;                          // the worth of its last digit
  bool is_duration = false;                 // it names its own units, and `value` is in seconds
  DecimalMark mark = DecimalMark::unknown;  // the convention that its text shows, or was taken to follow
  bool is_ambiguous = false;                // "1,900" or "1.900": the other convention is 1000 times off
};

// Nothing unless the whole text is one number. `known` settles an ambiguous one, which is otherwise read as
// in English.
std::optional<PrintedNumber> parse_printed_number(std::string_view text, DecimalMark known);

// The part of `line` that is the number with a digit at `position`. It crosses no separator in
// `barred_before` to the left of `begin`, and none in `barred_after` to the right of `end`.
struct NumberSearch {
  size_t position = 0;
  size_t begin = 0;
  size_t end = 0;
  std::string barred_before;
  std::string barred_after;
};
std::string_view number_around(std::string_view line, const NumberSearch& search);
// `number`, a part of `line`, and the digits beside it that may belong to it, as in "1 200".
std::string_view with_spaced_groups(std::string_view line, std::string_view number);

}  // namespace readshim
