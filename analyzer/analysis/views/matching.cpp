#include "analyzer/analysis/views/matching.h"

#include <algorithm>
#include <map>
#include <utility>

#include "analyzer/analysis/counting/name_patterns.h"
#include "analyzer/analysis/tally/file_ledger.h"
#include "analyzer/base/text.h"

namespace readshim {
namespace {

struct Member {
  std::string path;
  uint32_t group;
  Amounts amounts;
};

// The files of one run whose paths differ only in their numbers.
struct Family {
  std::vector<std::string> patterns;  // of the path's parts, the last first
  std::vector<Member> members;
};
using Families = std::vector<Family>;

std::vector<std::string> parts_from_the_end(std::string_view path) {
  std::vector<std::string> parts = split(path, '/');
  std::ranges::reverse(parts);
  return parts;
}

std::string last_parts(std::vector<std::string> parts, size_t count) {
  parts.resize(std::min(parts.size(), count));
  std::ranges::reverse(parts);
  return join(parts, "/");
}

Families families_of(const Summary& summary) {
  std::map<std::vector<std::string>, std::vector<Member>> by_pattern;
  for_each_file(summary, [&](const FileSummary& file) {
    if (file.group == kNoGroup) return true;
    std::vector<std::string> patterns = parts_from_the_end(file.path);
    for (std::string& part : patterns) part = name_pattern(part);
    by_pattern[patterns].push_back(
        {file.path,
         file.group,
         {1, file.read_calls, file.read_bytes, file.mapped_bytes, file.touched_bytes, file.read_seconds()}});
    return true;
  });
  Families families;
  for (auto& [patterns, members] : by_pattern) families.push_back({patterns, std::move(members)});
  return families;
}

// Stars stand only where the members' paths differ.
std::string name_of(const Family& family) {
  if (family.members.empty()) return "";
  std::vector<std::string> parts = parts_from_the_end(family.members[0].path);
  for (const Member& member : family.members) {
    const std::vector<std::string> own = parts_from_the_end(member.path);
    for (size_t i = 0; i < parts.size(); ++i) {
      if (own[i] != parts[i]) parts[i] = family.patterns[i];
    }
  }
  return last_parts(parts, SIZE_MAX);
}

uint64_t change_in(const Match& match) {
  const auto work = [](const Amounts& of) { return of.read_bytes + of.touched_bytes.value_or(0); };
  return std::max(work(match.amounts[0]), work(match.amounts[1])) -
         std::min(work(match.amounts[0]), work(match.amounts[1]));
}

class Matcher {
 public:
  Matcher(const Summary& old_run, const Summary& new_run)
      : runs_{&old_run, &new_run}, families_{families_of(old_run), families_of(new_run)} {}

  // Families are paired by as much of the end of their paths as is the same.
  Matches run() {
    constexpr size_t kLongestEnd = 12;
    pair_by_last(SIZE_MAX);
    for (size_t parts = kLongestEnd; parts > 0; --parts) pair_by_last(parts);
    for (const Family& family : families_[0]) add({family, {}});
    for (const Family& family : families_[1]) add({Family{}, family});
    add_groups();
    for (std::vector<Match>* list : {&matches_.files, &matches_.groups})
      std::ranges::stable_sort(*list, std::greater(), change_in);
    return std::move(matches_);
  }

 private:
  void pair_by_last(size_t parts) {
    std::map<std::string, std::array<std::vector<Family*>, 2>> by_end;
    for (const size_t side : {0, 1}) {
      for (Family& family : families_[side])
        by_end[last_parts(family.patterns, parts)][side].push_back(&family);
    }
    for (const auto& [end, sides] : by_end) {
      if (sides[0].size() == 1 && sides[1].size() == 1)
        add({std::exchange(*sides[0][0], {}), std::exchange(*sides[1][0], {})});
    }
    for (Families& families : families_)
      std::erase_if(families, [](const Family& family) { return family.members.empty(); });
  }

  // A row for each file if both runs have the same names, as a database's tables do. Numbers that change from
  // run to run say nothing of which file is which, and then the family has one row.
  void add(const std::array<Family, 2>& pair) {
    constexpr size_t kMostRows = 10'000;
    std::map<std::string_view, Match> by_name;
    Match whole{{name_of(pair[0]), name_of(pair[1])}};
    if (pair[0].members.size() > 1 && pair[1].members.size() == 1)
      whole.names[1] = std::string(folder_of(whole.names[1])).append("/").append(pair[1].patterns[0]);
    for (const size_t side : {0, 1}) {
      for (const Member& member : pair[side].members) {
        whole.amounts[side].add(member.amounts);
        by_group_[side][member.group].add(member.amounts);
        if (by_name.size() > kMostRows) continue;
        Match& one = by_name[abi::base_name(member.path)];
        one.names[side] = member.path;
        one.amounts[side].add(member.amounts);
      }
    }
    const auto is_in_both = [](const auto& entry) {
      return entry.second.amounts[0].files == 1 && entry.second.amounts[1].files == 1;
    };
    if (by_name.size() > kMostRows || !std::ranges::all_of(by_name, is_in_both)) {
      matches_.files.push_back(whole);
    } else {
      for (auto& [name, one] : by_name) matches_.files.push_back(std::move(one));
    }
    if (!pair[0].members.empty() && !pair[1].members.empty())
      successors_.try_emplace(pair[0].members[0].group, pair[1].members[0].group);
  }

  // An old group counts under the new one of its name, or else under that which has its files.
  void add_groups() {
    std::map<std::string, Match> by_name;
    std::map<uint32_t, std::string> new_names;
    for (const Group& group : runs_[1]->groups) {
      new_names[group.id] = by_name[group.name].names[1] = group.name;
      by_name[group.name].amounts[1] = by_group_[1][group.id];
    }
    const bool names_have_paths = runs_[0]->scope.grouped_by <= GroupRule::By::dir;
    for (const Group& group : runs_[0]->groups) {
      const bool has_moved =
          names_have_paths && !by_name.contains(group.name) && successors_.contains(group.id);
      Match& match = by_name[has_moved ? new_names[successors_[group.id]] : group.name];
      if (match.names[0].empty()) match.names[0] = group.name;
      match.amounts[0].add(by_group_[0][group.id]);
    }
    for (auto& [name, match] : by_name) matches_.groups.push_back(std::move(match));
  }

  std::array<const Summary*, 2> runs_;
  std::array<Families, 2> families_;  // that have no partner yet
  std::array<std::map<uint32_t, Amounts>, 2> by_group_;
  std::map<uint32_t, uint32_t> successors_;
  Matches matches_;
};

}  // namespace

void Amounts::add(const Amounts& other) {
  for (const auto count :
       {&Amounts::files, &Amounts::read_calls, &Amounts::read_bytes, &Amounts::mapped_bytes})
    this->*count += other.*count;
  touched_bytes = touched_bytes + other.touched_bytes;
  read_seconds = read_seconds + other.read_seconds;
}

Matches match_files(const Summary& old_run, const Summary& new_run) {
  return Matcher(old_run, new_run).run();
}

}  // namespace readshim
