// Making text from users safe to show, and finding the word that they meant.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "analyzer/base/lists.h"

namespace readshim {

// Valid UTF-8, with other bytes as \xNN. A backslash before an x becomes \x5c, so that different inputs
// stay different.
std::string valid_utf8(std::string_view bytes);
// The same, and control and direction characters become \xNN too.
std::string printable(std::string_view bytes);
// Undoes either.
std::string unescape(std::string_view text);

// One word for a shell. Printable: it uses $'...' where it must.
std::string shell_word(std::string_view word);
std::string shell_command(const std::vector<std::string>& words);
// Appends an option and its value to a command line, or nothing if the value is empty.
void add_option(std::vector<std::string>& words, const std::string& option, const std::string& value);

// Cuts printable text to about `limit` bytes, between characters.
std::string shorten(std::string_view text, size_t limit);

// The start of a user's text, printable.
inline std::string excerpt(std::string_view bytes, size_t limit = 200) {
  return shorten(printable(bytes), limit);
}
// Printable: "/data/a.db", or "/data/1.sst and 7 other files".
std::string name_files(std::string_view first, uint64_t count);
std::string join(const std::vector<std::string>& parts, std::string_view separator);
std::vector<std::string> split(std::string_view text, char separator);

// "did you mean 'x'?" if one choice is near the word, and otherwise the list of them.
std::string suggest(std::string_view word, std::span<const std::string_view> choices);

}  // namespace readshim
