// Figures for people: three significant digits, and a unit.
#pragma once

#include <cstdint>
#include <string>

namespace readshim {

// One of the functions below.
using Unit = std::string (*)(double);

// How much more `a` is than `b`, or 0.
constexpr uint64_t excess(uint64_t a, uint64_t b) { return a > b ? a - b : 0; }

}  // namespace readshim

namespace readshim::units {

inline constexpr uint64_t kKiB = 1 << 10, kMiB = 1 << 20, kGiB = 1 << 30;

std::string number(double value);
std::string bytes(double value);
// Exactly, as an option takes it: "64K".
std::string size_word(uint64_t size);
std::string rate(double bytes_per_second);
std::string seconds(double value);
inline std::string nanoseconds(double value) { return seconds(value / 1e9); }
// "1.5x".
std::string times(double ratio);
std::string percent(double share);
std::string count(uint64_t value);
inline std::string whole(double value) { return count(static_cast<uint64_t>(value)); }
// "1 file", "2 files".
std::string count(uint64_t value, const std::string& noun);

template <class A, class B>
double ratio(A part, B whole) {
  return whole > 0 ? static_cast<double>(part) / static_cast<double>(whole) : 0;
}

}  // namespace readshim::units
