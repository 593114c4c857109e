// Parsing of keywords and sizes. Allocates nothing and never throws, so both halves can use it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

namespace readshim::abi {

// string_view::substr would link the library to libstdc++ for its exception.
constexpr std::string_view before(std::string_view text, size_t position) {
  return {text.data(), position < text.size() ? position : text.size()};
}
constexpr std::string_view from(std::string_view text, size_t position) {
  text.remove_prefix(position < text.size() ? position : text.size());
  return text;
}
constexpr bool has_prefix(std::string_view text, std::string_view prefix) {
  return text.size() >= prefix.size() && std::string_view(text.data(), prefix.size()) == prefix;
}
constexpr bool is_space(char c) { return c == ' ' || c == '\t' || c == '\n' || c == '\r'; }

std::string_view trim(std::string_view text);

// The index of `word` in `names`, ignoring letter case and surrounding space.
std::optional<size_t> find_word(std::string_view word, std::span<const std::string_view> names);

// "4096", "4k", "4KB", "4KiB": all powers of 1024.
std::optional<uint64_t> parse_size(std::string_view text);

}  // namespace readshim::abi
