// From the advisor's prospects to targets: rules that fit their files, and a glob for each.
#include <bit>
#include <set>

#include "analyzer/advice/advisor.h"
#include "analyzer/advice/effect.h"
#include "analyzer/analysis/counting/name_patterns.h"
#include "analyzer/base/file.h"
#include "analyzer/tune/target.h"

namespace readshim {
namespace {

// A size above that of the group's files that are read briefly, and at most that of its busy ones.
std::optional<uint64_t> dividing_size(const FileSet& group) {
  const auto is_brief = [](const FileSummary* file) {
    return use_of(*file, file->members) == FileUse::brief;
  };
  uint64_t smallest_busy = UINT64_MAX;
  for (const FileSummary* file : group.files) {
    if (!is_brief(file) && file->read_calls > group.sum.read_calls / 50)
      smallest_busy = std::min(smallest_busy, file->size_each());
  }
  if (smallest_busy == UINT64_MAX) return std::nullopt;
  uint64_t largest_brief = 0;
  for (const FileSummary* file : group.files) {
    if (is_brief(file) && file->size_each() <= smallest_busy / 2)
      largest_brief = std::max(largest_brief, file->size_each());
  }
  const uint64_t size = std::bit_ceil(largest_brief + 1);
  return size > abi::Rule{}.min_size ? std::optional(size) : std::nullopt;
}

void keep_to_switchable(Target& target) {
  target.must_be_switchable = true;
  for (std::vector<Policy>* policies : {&target.candidates, &target.lacking_assurances})
    std::erase_if(*policies, std::not_fn(is_switchable));
}

void add_candidates(const Summary& summary, const Prospect& prospect, Assurances given, Target& target) {
  std::vector<Policy> policies =
      map_to(prospect.suggestions, [](const Suggestion* row) { return Policy::parse(row->policy); });
  // A mapping loses on a file that is read only briefly, and no glob tells those of this group apart.
  const Policy mapping = Policy::parse(suggestion_for(Idea::map_reads).policy);
  if (const auto size = dividing_size(prospect.files); size && std::ranges::count(policies, mapping) > 0)
    policies.insert(policies.begin(), mapping.changed([&](abi::Rule& rule) { rule.min_size = *size; }));
  const bool has_changed = std::ranges::any_of(prospect.files.files, &FileSummary::modified_in_run);
  for (const Policy& policy : policies) {
    const std::optional<Policy> fitted = fit_to(policy, prospect.files, summary);
    if (!fitted) continue;
    if (given.include(fitted->assurances())) {
      target.candidates.push_back(fitted->with(has_changed ? given.less_stable() : given));
    } else {
      target.lacking_assurances.push_back(*fitted);
    }
  }
}

std::string from_here(const std::string& glob) {
  const std::string here = literal_glob(current_folder()) + "/";
  if (!glob.starts_with(here)) return glob;
  const std::string rest = glob.substr(here.size());
  return rest.find('/') == std::string::npos || rest[0] == ' ' ? "./" + rest : rest;
}

// The other groups that have a file which the glob matches, and which is large enough for a rule to take.
std::set<uint32_t> others_taken(const Summary& summary, const std::string& glob, uint32_t own,
                                uint64_t least) {
  std::set<uint32_t> groups;
  const auto check = [&](const TracedFile& file, uint32_t group) {
    if (group != own && group != kNoGroup && file.size >= least && file.match(glob)) groups.insert(group);
  };
  for (const FileSummary& file : summary.single_files()) check(file, file.group);
  for (const Folding::File file : summary.folded.files) check(summary.trace->files[file.index], file.group);
  return groups;
}

// The shortest glob that takes the group's files and no others that matter: `*.sst` if that will do, and
// otherwise a path, from the current folder if the files lie under it.
void choose_glob(const Summary& summary, const std::string& path, Target& target) {
  constexpr size_t kMostNeighbours = 4;
  target.glob = abi::base_name(path);
  const bool is_telling = target.glob.find_first_not_of("*?_-.") != std::string::npos;
  if (is_telling && others_taken(summary, target.glob, target.group, 0).empty()) return;
  target.glob = from_here(path);
  for (const uint32_t other : others_taken(summary, path, target.group, abi::Rule{}.min_size)) {
    const std::string& name = std::ranges::find(summary.groups, other, &Group::id)->name;
    if (name.starts_with('/') && target.neighbours.size() < kMostNeighbours)
      target.neighbours.push_back(from_here(name));
  }
}

}  // namespace

std::vector<Target> find_targets(const Summary& summary, const Summary& timed, const Plan& plan) {
  constexpr uint64_t kManyFiles = 32;  // the kernel does not read ahead from one into the next
  return map_to(find_prospects(summary, timed, plan.conditions), [&](const Prospect& prospect) {
    const Group& group = *prospect.group;
    Target target{
        .group = group.id,
        .seconds = prospect.seconds,
        .is_mapped = use_of(group, group.files) == FileUse::mapped,
        .is_short_of_memory = prospect.is_short_of_memory,
        .may_gain_by_prefetch = plan.conditions.cache == CacheState::cold && group.own_direct_calls == 0 &&
                                (!group.main_pattern().is_sequential() || group.files > kManyFiles)};
    add_candidates(summary, prospect, plan.assurances, target);
    if (plan.slice_seconds) keep_to_switchable(target);
    choose_glob(summary, group.name, target);
    return target;
  });
}

}  // namespace readshim
