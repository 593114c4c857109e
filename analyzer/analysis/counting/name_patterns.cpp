#include "analyzer/analysis/counting/name_patterns.h"

#include <re2/re2.h>

#include <algorithm>
#include <utility>

#include "analyzer/base/text.h"
#include "shim/abi/glob.h"
#include "shim/abi/words.h"

namespace readshim {
namespace {

bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool is_letter(char c) { return (c | 0x20) >= 'a' && (c | 0x20) <= 'z'; }
bool is_in_word(char c) { return is_digit(c) || is_letter(c); }

bool is_hash(std::string_view word) {
  return word.size() >= 6 && std::ranges::any_of(word, is_digit) &&
         word.find_first_not_of("0123456789abcdefABCDEF") == std::string_view::npos;
}

// A name that a program has drawn at random: a UUID or a digest in hex, a UUID in base 64 as OpenSearch names
// an index, or a ULID as Prometheus names a block.
bool is_identifier(std::string_view name) {
  static const RE2 in_hex_or_ulid(
      "[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|[0-9a-f]{32,}|[0-7][0-9A-Z]{25}");
  static const RE2 in_base_64("[0-9A-Za-z_-]{21}[AQgw]");
  constexpr size_t kShortest = 22;
  const auto capitals = std::ranges::count_if(name, [](char c) { return c >= 'A' && c <= 'Z'; });
  return name.size() >= kShortest &&
         (RE2::FullMatch({name.data(), name.size()}, in_hex_or_ulid) ||
          (capitals >= 3 && RE2::FullMatch({name.data(), name.size()}, in_base_64)));
}

// Lucene numbers its segments and commits in base 36, as in _a.fdt, _1x_Lucene90_0.dvd and segments_b.
size_t skip_segment(std::string_view name, std::string& glob) {
  const std::string_view before = name.starts_with("segments_") ? "segments_" : "_";
  const size_t end =
      std::min(name.find_first_not_of("0123456789abcdefghijklmnopqrstuvwxyz", before.size()), name.size());
  constexpr size_t kLongest = 6;
  if (!name.starts_with(before) || end == before.size() || end > before.size() + kLongest) return 0;
  glob.append(before) += '*';
  return end;
}

// The parts of a date or a UUID become one star.
void add_star(std::string& glob) {
  const size_t last = glob.find_last_not_of("-_.");
  if (last != std::string::npos && glob[last] == '*' && (last == 0 || glob[last - 1] != '\\'))
    glob.resize(last);
  glob += '*';
}

}  // namespace

std::string_view folder_of(std::string_view path) {
  const size_t slash = path.rfind('/');
  return slash == std::string_view::npos ? "" : path.substr(0, slash);
}

std::string_view suffix_of(std::string_view path) {
  constexpr size_t kLongest = 12;
  const std::string_view name = abi::base_name(path);
  const size_t dot = name.rfind('.');
  if (dot == 0 || dot == std::string_view::npos) return {};
  const std::string_view word = name.substr(dot + 1);
  const bool is_a_kind = word.size() <= kLongest && std::ranges::all_of(word, is_in_word) &&
                         std::ranges::any_of(word, is_letter) && !is_hash(word);
  return is_a_kind ? name.substr(dot) : "";
}

std::string literal_glob(std::string_view text) {
  std::string glob;
  for (const char c : text) {
    if (c == '*' || c == '?' || c == '\\' || c == ';') glob += '\\';
    glob += c;
  }
  return glob;
}

std::string name_pattern(std::string_view name) {
  const std::string_view suffix = suffix_of(name);
  name.remove_suffix(suffix.size());
  if (is_identifier(name)) return std::string("*").append(suffix);
  std::string glob;
  name.remove_prefix(skip_segment(name, glob));
  while (!name.empty()) {
    const auto length = static_cast<size_t>(std::ranges::find_if_not(name, is_in_word) - name.begin());
    const std::string_view word = name.substr(0, std::max<size_t>(length, 1));
    name.remove_prefix(word.size());
    if (length == 0) {
      // A policy drops the space around a glob.
      glob += abi::is_space(word[0]) && (glob.empty() || name.empty()) ? "?" : literal_glob(word);
      continue;
    }
    const bool is_all_varying = is_hash(word);
    for (const char c : word) is_all_varying || is_digit(c) ? add_star(glob) : glob.push_back(c);
  }
  return glob.append(suffix);
}

void FolderPatterns::add(std::string_view folder) {
  if (folder == last_added_) return;
  last_added_ = folder;
  Node* node = &root_;
  for (const std::string& name : split(folder, '/')) {
    node = &node->children[is_identifier(name) ? "*" : literal_glob(name)];
    node->pattern = name_pattern(name);
  }
  node->has_files = true;
}

void FolderPatterns::merge(Node& into, Node& from) {
  into.pattern = from.pattern;
  into.has_files = into.has_files || from.has_files;
  for (auto& [name, child] : from.children) merge(into.children[name], child);
}

size_t FolderPatterns::settle(Node& node, size_t depth) {
  constexpr size_t kMostFolders = 16;
  std::map<std::string, size_t> siblings;
  for (const auto& [name, child] : node.children) ++siblings[child.pattern];
  for (auto& [name, child] : std::exchange(node.children, {}))
    merge(node.children[siblings[child.pattern] > 1 ? child.pattern : name], child);
  size_t globs = node.has_files ? 1 : 0;
  for (auto& [name, child] : node.children) globs += settle(child, depth + 1);
  // An absolute path starts with an empty name, so that "/" has a depth of 1.
  node.is_whole_tree = globs > kMostFolders && depth > 1;
  return node.is_whole_tree ? 1 : globs;
}

const std::string& FolderPatterns::glob_for(std::string_view folder) {
  if (folder == last_folder_) return last_glob_;
  last_folder_ = folder;
  std::vector<std::string> parts;
  const Node* node = &root_;
  for (const std::string& name : split(folder, '/')) {
    auto child = node->children.find(literal_glob(name));
    if (child == node->children.end()) child = node->children.find(name_pattern(name));
    if (child == node->children.end()) return last_glob_ = literal_glob(folder);
    parts.push_back(child->first);
    node = &child->second;
    if (node->is_whole_tree) break;
  }
  if (node->is_whole_tree) parts.emplace_back("**");
  return last_glob_ = join(parts, "/");
}

}  // namespace readshim
