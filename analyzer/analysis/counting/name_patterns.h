// Globs for file names that will also match next week's: `*.sst` for 000123.sst.
#pragma once

#include <map>
#include <string>
#include <string_view>

namespace readshim {

std::string_view folder_of(std::string_view path);
// With its dot. Empty if the name has none, or ends in a mere number, as log.3 does.
std::string_view suffix_of(std::string_view path);
// A glob that matches only this text.
std::string literal_glob(std::string_view text);
// A glob for one name, in which numbers, hashes and UUIDs are `*`. The suffix stays as it is.
std::string name_pattern(std::string_view name);

// Globs for the folders of many files. Numbered siblings share one, and so does a tree of many folders.
// A folder that is named by a UUID is `*` even if it has no siblings.
class FolderPatterns {
 public:
  void add(std::string_view folder);
  // Call between the last add() and the first glob_for().
  void settle() { settle(root_, 0); }
  const std::string& glob_for(std::string_view folder);

 private:
  struct Node {
    std::map<std::string, Node> children;  // by glob
    std::string pattern;
    bool has_files = false;
    bool is_whole_tree = false;
  };

  static void merge(Node& into, Node& from);
  // Returns the number of globs that the subtree needs.
  static size_t settle(Node& node, size_t depth);

  Node root_;
  std::string last_added_ = "?";
  std::string last_folder_ = "?";
  std::string last_glob_;
};

}  // namespace readshim
