#include "analyzer/analysis/tally/groups.h"

#include <algorithm>

namespace readshim {
namespace {

constexpr size_t kMostPatterns = 64;
constexpr size_t kMostGroupsByUse = 1000;
constexpr const char* kOthers = "(other files)";

bool is_used(const Figures& figures) { return figures.read_calls + figures.mapped_bytes > 0; }

size_t largest_of(const std::array<uint64_t, 4>& counts) {
  return static_cast<size_t>(std::ranges::max_element(counts) - counts.begin());
}

}  // namespace

Grouper::Grouper(Summary& summary, const GroupRule& rule) : summary_(summary), rule_(rule) {
  summary.scope.grouped_by = rule.by;
  if (rule.by != GroupRule::By::use) return;
  const auto for_each_own = [&](const auto& visit) {
    for (const FileSummary& file : summary.files) {
      if (is_used(file) && !file.is_system) visit(file, use_of(file, 1), file.read_calls, file.work());
    }
    for (const Folding::File file : summary.folded.files) {
      const uint64_t bytes = summary.folded.calls[file.index].read_bytes();
      if (bytes > 0 && !file.is_system) visit(summary.trace->files[file.index], FileUse::brief, 1, bytes);
    }
  };
  for_each_own([&](const TracedFile& file, auto&&...) { folders_.add(folder_of(file.path)); });
  folders_.settle();
  for_each_own([&](auto&&... parts) { weigh(parts...); });
  for (auto& [name, siblings] : siblings_by_name_)
    settle(siblings, std::string_view(name).substr(name.rfind('/') + 1));
}

std::string Grouper::folder_and_suffix(std::string_view path) {
  return (folders_.glob_for(folder_of(path)) + "/").append(suffix_of(path));
}

void Grouper::weigh(const TracedFile& file, FileUse use, uint64_t calls, uint64_t bytes) {
  const std::string name = folder_and_suffix(file.path);
  if (siblings_by_name_.size() >= kMostGroupsByUse && !siblings_by_name_.contains(name)) return;
  Siblings& siblings = siblings_by_name_[name];
  const std::string pattern = name_pattern(abi::base_name(file.path));
  const bool has_room = siblings.patterns.size() < kMostPatterns || siblings.patterns.contains(pattern);
  Weight& weight = has_room ? siblings.patterns[pattern] : siblings.unsorted;
  ++weight.files;
  weight.calls += calls;
  weight.bytes += bytes;
  weight.bytes_by_use.at(static_cast<size_t>(use)) += bytes;
}

void Grouper::settle(Siblings& siblings, std::string_view suffix) {
  constexpr size_t kMostSplitOff = 4;
  constexpr uint64_t kLeastShare = 20;
  Weight all = siblings.unsorted;
  std::array<uint64_t, 4> files_by_use{};
  files_by_use.at(largest_of(all.bytes_by_use)) = all.files;
  for (const auto& [pattern, weight] : siblings.patterns) {
    files_by_use.at(largest_of(weight.bytes_by_use)) += weight.files;
    all.calls += weight.calls;
    all.bytes += weight.bytes;
  }
  const std::string any_name = std::string("*").append(suffix);
  std::vector<std::string> others;
  for (const auto& [pattern, weight] : siblings.patterns) {
    const bool stands_out =
        largest_of(weight.bytes_by_use) != largest_of(files_by_use) &&
        (weight.calls > all.calls / kLeastShare || weight.bytes > all.bytes / kLeastShare);
    (stands_out && pattern != any_name && siblings.split_off.size() < kMostSplitOff ? siblings.split_off
                                                                                    : others)
        .push_back(pattern);
  }
  std::ranges::stable_sort(siblings.split_off, std::greater(), &std::string::size);
  siblings.rest = others.size() == 1 && siblings.unsorted.files == 0 ? others[0] : any_name;
}

std::string Grouper::name_for(const FileSummary& file) {
  using enum GroupRule::By;
  if (rule_.by == glob) {
    const auto found =
        std::ranges::find_if(rule_.named_globs, [&](auto& named) { return file.match(named.second); });
    return found != rule_.named_globs.end() ? found->first : kOthers;
  }
  if (!file.path.starts_with('/')) return kOthers;
  if (rule_.by == dir) return folder_of(file.path).empty() ? "/" : std::string(folder_of(file.path));
  if (rule_.by == suffix)
    return suffix_of(file.path).empty() ? "(no suffix)" : std::string(suffix_of(file.path));
  if (file.is_system) return "(system files)";
  const auto found = siblings_by_name_.find(folder_and_suffix(file.path));
  if (found == siblings_by_name_.end()) return kOthers;
  const Siblings& siblings = found->second;
  const auto matches = [&](const std::string& pattern) { return abi::glob_matches(pattern, file.path); };
  const auto split_off = std::ranges::find_if(siblings.split_off, matches);
  if (split_off == siblings.split_off.end() && !matches(siblings.rest)) return kOthers;
  return folders_.glob_for(folder_of(file.path)) + "/" +
         (split_off != siblings.split_off.end() ? *split_off : siblings.rest);
}

void Grouper::assign(FileSummary& file) {
  if (!is_used(file)) return;
  const auto [found, is_new] = by_name_.try_emplace(name_for(file), summary_.groups.size());
  if (is_new) summary_.groups.emplace_back().name = found->first;
  file.group = found->second;
}

void add_up_groups(Summary& summary) {
  std::vector<Group>& groups = summary.groups;
  std::vector<std::vector<const FileSummary*>> members(groups.size());
  for (const FileSummary& file : summary.files) {
    if (file.group != kNoGroup) members[file.group].push_back(&file);
  }
  for (size_t i = 0; i < groups.size(); ++i) {
    static_cast<Figures&>(groups[i]) = add_up(members[i]);
    groups[i].id = static_cast<uint32_t>(i);
    groups[i].is_system = std::ranges::all_of(members[i], &FileSummary::is_system);
    for (const FileSummary* file : members[i]) {
      groups[i].files += file->members;
      groups[i].size += file->size;
    }
  }
  std::ranges::stable_sort(groups, std::greater(),
                           [](const Group& group) { return std::pair(!group.is_system, group.work()); });
}

}  // namespace readshim
