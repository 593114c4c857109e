// A number that knows how sure it is: exact, a bound, an estimate, or unknown.
//
// Arithmetic carries that along. A sum can be wrong in every way that its terms can, a quotient is too low
// where its divisor is too high, and whatever is made from an unknown figure is unknown.
#pragma once

#include <array>
#include <concepts>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "analyzer/base/units.h"

namespace readshim {

// Which way a figure can be wrong. The bits add up: one that may be too high and too low is an estimate.
enum class Accuracy : uint8_t { exact = 0, upper = 1, lower = 2, estimate = 3 };
inline constexpr std::array<std::string_view, 4> kAccuracyNames{"exact", "upper", "lower", "estimate"};
inline std::string_view name_of(Accuracy accuracy) { return kAccuracyNames[static_cast<size_t>(accuracy)]; }
constexpr Accuracy operator|(Accuracy a, Accuracy b) {
  return static_cast<Accuracy>(static_cast<uint8_t>(a) | static_cast<uint8_t>(b));
}

template <class T>
struct Figure {
  std::optional<T> value;
  Accuracy accuracy = Accuracy::exact;

  Figure() = default;
  template <std::convertible_to<std::optional<T>> Value>
  Figure(const Value& value, Accuracy accuracy = Accuracy::exact) : value(value), accuracy(accuracy) {}
  template <class Other>
  Figure(const Figure<Other>& other) : value(other.value), accuracy(other.accuracy) {}
  bool operator==(const Figure&) const = default;

  T value_or(T otherwise) const { return value.value_or(otherwise); }
  bool may_be_high() const { return (accuracy | Accuracy::upper) == accuracy; }
  bool may_be_low() const { return (accuracy | Accuracy::lower) == accuracy; }
  // Adds a way in which it can be wrong.
  void doubt(Accuracy error) { accuracy = accuracy | error; }

  // For a sentence: "at most 8 KiB", or "unknown".
  std::string in_words(Unit unit) const {
    return print(unit, {"", "at most ", "at least ", "about ", "unknown"});
  }
  // For a table: "<= 8 KiB", or "-".
  std::string in_brief(Unit unit) const { return print(unit, {"", "<= ", ">= ", "~", "-"}); }

  friend Figure operator+(const Figure& a, const Figure& b) {
    return {a.value && b.value ? std::optional(*a.value + *b.value) : std::nullopt, a.accuracy | b.accuracy};
  }

 private:
  std::string print(Unit unit, std::array<const char*, 5> words) const {
    return value ? words[static_cast<size_t>(accuracy)] + unit(static_cast<double>(*value)) : words.back();
  }
};

using Amount = Figure<uint64_t>;
using Quantity = Figure<double>;

// Unknown unless the divisor is above 0.
inline Quantity operator/(const Quantity& a, const Quantity& b) {
  if (!a.value || b.value_or(0) <= 0) return {};
  return {*a.value / b.value_or(1), a.accuracy | (b.may_be_high() ? Accuracy::lower : Accuracy::exact) |
                                        (b.may_be_low() ? Accuracy::upper : Accuracy::exact)};
}

}  // namespace readshim
