// Units as programs print them, which often changes with the size of the figure.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace readshim {

// The word after a number, as in " MB/s", "k", " (ms)" or " million ops/sec". Empty if there is none.
std::string unit_at_start_of(std::string_view text);

// Whether that word is surely a unit, and not just the next word of a sentence.
bool is_unit(const std::string& word);

struct Conversion {
  double factor = 1;
  double doubt = 0;  // a share of the value: "MB" and "GB" may be powers of 1000 or of 1024
};
// From one unit to another. Nothing if they measure different things. Unknown words convert only if they
// differ by a prefix or a plural.
std::optional<Conversion> convert_unit(const std::string& from, const std::string& to);
// Nothing unless the word is a unit of time.
std::optional<double> seconds_in(std::string_view word);

}  // namespace readshim
