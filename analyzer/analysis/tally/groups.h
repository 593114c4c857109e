// Sorting a summary's files into groups.
#pragma once

#include <unordered_map>

#include "analyzer/analysis/counting/name_patterns.h"
#include "analyzer/analysis/summary/selection.h"
#include "analyzer/analysis/summary/summary.h"

namespace readshim {

// By use, a group is the files of one folder and suffix, and its name is their glob. Where some of those are
// used in another way than most, and have names that a glob can tell apart, they are a group of their own.
class Grouper {
 public:
  // The summary must have its single files, and the list of the folded ones.
  Grouper(Summary& summary, const GroupRule& rule);

  // Leaves a file that was neither read nor mapped in no group.
  void assign(FileSummary& file);

 private:
  struct Weight {
    uint64_t files = 0;
    uint64_t calls = 0;
    uint64_t bytes = 0;
    std::array<uint64_t, 4> bytes_by_use{};
  };
  // The files of one folder and suffix.
  struct Siblings {
    std::map<std::string, Weight> patterns;
    Weight unsorted;                     // once there are too many patterns
    std::vector<std::string> split_off;  // the patterns that are groups of their own
    std::string rest;                    // a glob for the other names
  };

  std::string folder_and_suffix(std::string_view path);
  void weigh(const TracedFile& file, FileUse use, uint64_t calls, uint64_t bytes);
  static void settle(Siblings& siblings, std::string_view suffix);
  std::string name_for(const FileSummary& file);

  Summary& summary_;
  const GroupRule& rule_;
  FolderPatterns folders_;
  std::unordered_map<std::string, Siblings> siblings_by_name_;
  std::unordered_map<std::string, uint32_t> by_name_;
};

// Adds up each group's files, and puts the program's groups before the system's and the busiest first.
void add_up_groups(Summary& summary);

}  // namespace readshim
