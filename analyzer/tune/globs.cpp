#include "analyzer/tune/globs.h"

#include <algorithm>
#include <filesystem>
#include <map>
#include <set>

#include "analyzer/analysis/counting/name_patterns.h"

namespace readshim {
namespace {

std::string from_here(const std::string& glob) {
  std::error_code ignored;
  const std::string here = literal_glob(std::filesystem::current_path(ignored).string()) + "/";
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
  for (const Summary::Folded file : summary.folded) check(summary.trace->files[file.index], file.group);
  return groups;
}

}  // namespace

void choose_globs(const Summary& summary, std::vector<Target>& targets) {
  constexpr size_t kMostNeighbours = 4;
  std::map<uint32_t, std::string> paths;
  for (const Group& group : summary.groups) paths[group.id] = group.name;
  for (Target& target : targets) {
    const std::string& path = paths[target.group];
    const std::string name(abi::base_name(path));
    const bool is_telling = name.find_first_not_of("*?_-.") != std::string::npos;
    if (is_telling && others_taken(summary, name, target.group, 0).empty()) {
      target.glob = name;
      continue;
    }
    target.glob = from_here(path);
    for (const uint32_t other : others_taken(summary, path, target.group, abi::Rule{}.min_size)) {
      if (paths[other].starts_with('/') && target.neighbours.size() < kMostNeighbours)
        target.neighbours.push_back(from_here(paths[other]));
    }
  }
}

}  // namespace readshim
