#include "analyzer/base/text.h"

#include <fmt/format.h>

#include <algorithm>
#include <boost/locale/utf.hpp>
#include <charconv>
#include <numeric>

#include "analyzer/base/units.h"

namespace readshim {
namespace {

bool is_control(char32_t c) {
  return c < 0x20 || (c >= 0x7f && c <= 0x9f) || c == 0x61c || (c >= 0x200b && c <= 0x200f) ||
         (c >= 0x2028 && c <= 0x202e) || (c >= 0x2066 && c <= 0x2069) || c == 0xfeff;
}

std::string escape(std::string_view bytes, bool controls) {
  namespace utf = boost::locale::utf;
  const auto is_plain = [](char c) { return c >= ' ' && c <= '~' && c != '\\'; };
  std::string text(bytes.begin(), std::ranges::find_if_not(bytes, is_plain));
  bytes.remove_prefix(text.size());
  while (!bytes.empty()) {
    const char* next = bytes.begin();
    const utf::code_point c = utf::utf_traits<char>::decode(next, bytes.end());
    const bool invalid = c == utf::illegal || c == utf::incomplete;
    const std::string_view character = bytes.substr(0, invalid ? 1 : next - bytes.begin());
    if (invalid || (controls && is_control(c)) || bytes.starts_with("\\x")) {
      for (const char byte : character) text += fmt::format("\\x{:02x}", static_cast<unsigned char>(byte));
    } else {
      text += character;
    }
    bytes.remove_prefix(character.size());
  }
  return text;
}

// Insertions, deletions, changes and swaps of neighbours, ignoring case.
size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<std::vector<size_t>> cost(a.size() + 1, std::vector<size_t>(b.size() + 1));
  std::iota(cost[0].begin(), cost[0].end(), 0);
  for (size_t i = 1; i <= a.size(); ++i) {
    cost[i][0] = i;
    for (size_t j = 1; j <= b.size(); ++j) {
      const size_t change = std::tolower(static_cast<unsigned char>(a[i - 1])) == b[j - 1] ? 0 : 1;
      cost[i][j] = std::min({cost[i - 1][j] + 1, cost[i][j - 1] + 1, cost[i - 1][j - 1] + change});
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1]) {
        cost[i][j] = std::min(cost[i][j], cost[i - 2][j - 2] + 1);
      }
    }
  }
  return cost[a.size()][b.size()];
}

}  // namespace

std::string valid_utf8(std::string_view bytes) { return escape(bytes, false); }
std::string printable(std::string_view bytes) { return escape(bytes, true); }

std::string unescape(std::string_view text) {
  std::string bytes;
  while (!text.empty()) {
    unsigned char byte = 0;
    const bool escaped = text.size() >= 4 && text.starts_with("\\x") &&
                         std::from_chars(&text[2], &text[2] + 2, byte, 16).ptr == &text[2] + 2;
    bytes += escaped ? static_cast<char>(byte) : text[0];
    text.remove_prefix(escaped ? 4 : 1);
  }
  return bytes;
}

std::string shell_word(std::string_view word) {
  const auto is_plain = [](unsigned char c) {
    return std::isalnum(c) != 0 ||
           std::string_view("-_./:=,+@%").find(static_cast<char>(c)) != std::string_view::npos;
  };
  if (!word.empty() && word[0] != '=' && std::ranges::all_of(word, is_plain)) return std::string(word);
  const bool needs_escapes = printable(word) != word;
  std::string quoted = needs_escapes ? "$'" : "'";
  for (const unsigned char c : word) {
    if (needs_escapes && (c < ' ' || c > '~' || c == '\\' || c == '\'')) {
      quoted += fmt::format("\\{:03o}", c);
    } else {
      quoted += c == '\'' ? std::string("'\\''") : std::string(1, static_cast<char>(c));
    }
  }
  return quoted + "'";
}

std::string shell_command(const std::vector<std::string>& words) {
  return join(map_to(words, shell_word), " ");
}

void add_option(std::vector<std::string>& words, const std::string& option, const std::string& value) {
  // A separate word that starts with a dash would be taken for the next option.
  if (value.starts_with('-')) {
    words.push_back(option + "=" + value);
  } else if (!value.empty()) {
    append(words, {option, value});
  }
}

std::string shorten(std::string_view text, size_t limit) {
  if (text.size() <= limit) return std::string(text);
  while (limit > 0 && (text[limit] & 0xc0) == 0x80) --limit;
  return std::string(text.substr(0, limit)) + "...";
}

std::string name_files(std::string_view first, uint64_t count) {
  return excerpt(first, 400) + (count > 1 ? " and " + units::count(count - 1, "other file") : "");
}

std::string join(const std::vector<std::string>& parts, std::string_view separator) {
  std::string text;
  for (const std::string& part : parts) text.append(&part == parts.data() ? "" : separator).append(part);
  return text;
}

std::vector<std::string> split(std::string_view text, char separator) {
  std::vector<std::string> parts;
  while (!text.empty()) {
    const size_t end = std::min(text.find(separator), text.size());
    parts.emplace_back(text.substr(0, end));
    text.remove_prefix(std::min(end + 1, text.size()));
  }
  return parts;
}

std::string suggest(std::string_view word, std::span<const std::string_view> choices) {
  word = word.substr(0, 64);
  const auto distance = [&](std::string_view choice) {
    return word.size() > 2 && choice.starts_with(word) ? 1 : edit_distance(word, choice);
  };
  const auto nearest = std::ranges::min_element(choices, {}, distance);
  if (nearest != choices.end() && !word.empty() &&
      distance(*nearest) <= std::max<size_t>(1, (word.size() + 1) / 3)) {
    return fmt::format("did you mean '{}'?", *nearest);
  }
  return "use one of " + join({choices.begin(), choices.end()}, ", ");
}

}  // namespace readshim
