#include "analyzer/analysis/tally/groups.h"

#include <algorithm>

#include "analyzer/advice/effect.h"
#include "analyzer/analysis/tally/file_tally.h"

namespace readshim {
namespace {

constexpr size_t kMostPatterns = 64;
constexpr size_t kMostGroupsByUse = 1000;
constexpr const char* kOthers = "(other files)";

bool is_used(const Figures& figures) { return figures.read_calls + figures.mapped_bytes > 0; }
uint64_t work_of(const Figures& figures) { return figures.read_bytes + mapping_work(figures); }

size_t largest_of(const std::array<uint64_t, 4>& counts) {
  return static_cast<size_t>(std::ranges::max_element(counts) - counts.begin());
}

}  // namespace

Grouper::Grouper(Summary& summary, const GroupRule& rule) : summary_(summary), rule_(rule) {
  summary.grouped_by = rule.by;
  if (rule.by != GroupRule::By::use) return;
  const auto for_each_own = [&](const auto& visit) {
    for (const FileSummary& file : summary.files) {
      if (is_used(file) && summary.is_own(file)) visit(file, use_of(file, 1), file.read_calls, work_of(file));
    }
    for (const Summary::Folded file : summary.folded) {
      const uint64_t bytes = summary.packed_calls[file.index].read_bytes();
      if (bytes > 0 && (!file.is_system || summary.filtered))
        visit(summary.trace->files[file.index], FileUse::brief, 1, bytes);
    }
  };
  for_each_own([&](const TracedFile& file, auto&&...) { folders_.add(folder_of(file.path)); });
  folders_.settle();
  for_each_own([&](auto&&... parts) { weigh(parts...); });
  for (auto& [name, shelf] : shelves_) settle(shelf, std::string_view(name).substr(name.rfind('/') + 1));
}

std::string Grouper::shelf_name(std::string_view path) {
  return (folders_.glob_for(folder_of(path)) + "/").append(suffix_of(path));
}

void Grouper::weigh(const TracedFile& file, FileUse use, uint64_t calls, uint64_t bytes) {
  const std::string name = shelf_name(file.path);
  if (shelves_.size() >= kMostGroupsByUse && !shelves_.contains(name)) return;
  Shelf& shelf = shelves_[name];
  const std::string pattern = name_pattern(abi::base_name(file.path));
  const bool has_room = shelf.patterns.size() < kMostPatterns || shelf.patterns.contains(pattern);
  Weight& weight = has_room ? shelf.patterns[pattern] : shelf.unsorted;
  ++weight.files;
  weight.calls += calls;
  weight.bytes += bytes;
  weight.bytes_by_use.at(static_cast<size_t>(use)) += bytes;
}

void Grouper::settle(Shelf& shelf, std::string_view suffix) {
  constexpr size_t kMostApart = 4;
  constexpr uint64_t kLeastShare = 20;
  Weight all = shelf.unsorted;
  std::array<uint64_t, 4> files_by_use{};
  files_by_use.at(largest_of(all.bytes_by_use)) = all.files;
  for (const auto& [pattern, weight] : shelf.patterns) {
    files_by_use.at(largest_of(weight.bytes_by_use)) += weight.files;
    all.calls += weight.calls;
    all.bytes += weight.bytes;
  }
  const std::string any_name = std::string("*").append(suffix);
  std::vector<std::string> others;
  for (const auto& [pattern, weight] : shelf.patterns) {
    const bool stands_out =
        largest_of(weight.bytes_by_use) != largest_of(files_by_use) &&
        (weight.calls > all.calls / kLeastShare || weight.bytes > all.bytes / kLeastShare);
    (stands_out && pattern != any_name && shelf.apart.size() < kMostApart ? shelf.apart : others)
        .push_back(pattern);
  }
  std::ranges::stable_sort(shelf.apart, std::greater(), &std::string::size);
  shelf.rest = others.size() == 1 && shelf.unsorted.files == 0 ? others[0] : any_name;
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
  if (!summary_.is_own(file)) return "(system files)";
  const auto found = shelves_.find(shelf_name(file.path));
  if (found == shelves_.end()) return kOthers;
  const Shelf& shelf = found->second;
  const auto matches = [&](const std::string& pattern) { return abi::glob_matches(pattern, file.path); };
  const auto apart = std::ranges::find_if(shelf.apart, matches);
  if (apart == shelf.apart.end() && !matches(shelf.rest)) return kOthers;
  return folders_.glob_for(folder_of(file.path)) + "/" + (apart != shelf.apart.end() ? *apart : shelf.rest);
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
                           [](const Group& group) { return std::pair(!group.is_system, work_of(group)); });
}

}  // namespace readshim
