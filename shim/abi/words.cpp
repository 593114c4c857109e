#include "shim/abi/words.h"

#include <algorithm>
#include <array>

namespace readshim::abi {
namespace {

char lower(char c) { return c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c; }

}  // namespace

std::string_view trim(std::string_view text) {
  while (!text.empty() && is_space(text.front())) text.remove_prefix(1);
  while (!text.empty() && is_space(text.back())) text.remove_suffix(1);
  return text;
}

std::optional<size_t> find_word(std::string_view word, std::span<const std::string_view> names) {
  word = trim(word);
  for (size_t i = 0; i < names.size(); ++i) {
    if (std::ranges::equal(word, names[i], {}, lower)) return i;
  }
  return std::nullopt;
}

std::optional<uint64_t> parse_size(std::string_view text) {
  constexpr uint64_t kLargest = uint64_t{1} << 60;
  static constexpr std::array<std::string_view, 15> kUnits{"",    "b", "",   "k",   "kb", "kib", "m",  "mb",
                                                           "mib", "g", "gb", "gib", "t",  "tb",  "tib"};
  text = trim(text);
  uint64_t value = 0;
  size_t digits = 0;
  for (; digits < text.size() && text[digits] >= '0' && text[digits] <= '9'; ++digits) {
    value = value * 10 + static_cast<uint64_t>(text[digits] - '0');
    if (value > kLargest) return std::nullopt;
  }
  const auto unit = find_word(from(text, digits), kUnits);
  if (digits == 0 || !unit) return std::nullopt;
  const size_t shift = *unit / 3 * 10;
  if (value > kLargest >> shift) return std::nullopt;
  return value << shift;
}

}  // namespace readshim::abi
