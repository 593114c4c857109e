#include "analyzer/base/mounts.h"

#include <fmt/format.h>
#include <sys/stat.h>

#include <algorithm>
#include <filesystem>

#include "analyzer/base/file.h"
#include "analyzer/base/text.h"

namespace readshim {
namespace {

constexpr size_t kLongestList = 16 << 20;

// The kernel writes a space, a tab, a newline or a backslash as a backslash and three octal digits.
std::string without_escapes(const std::string& field) {
  std::string text;
  for (size_t i = 0; i < field.size(); ++i) {
    const bool is_escape = field[i] == '\\' && i + 3 < field.size();
    text += is_escape ? static_cast<char>(std::strtol(field.substr(i + 1, 3).c_str(), nullptr, 8)) : field[i];
    if (is_escape) i += 3;
  }
  return text;
}

// The rest of `path`, which is empty or starts with a '/'. Nothing unless it is `folder` or lies in it.
std::optional<std::string> below(const std::string& folder, const std::string& path) {
  if (folder == "/") return path == "/" ? "" : path;
  return path == folder || path.starts_with(folder + "/") ? std::optional(path.substr(folder.size()))
                                                          : std::nullopt;
}

std::string joined(const std::string& folder, const std::string& rest) {
  return folder == "/" && !rest.empty() ? rest : folder + rest;
}

}  // namespace

std::vector<Mount> parse_mounts(const std::string& mountinfo) {
  std::vector<Mount> mounts;
  for (const std::string& line : split(mountinfo, '\n')) {
    const std::vector<std::string> fields = map_to(split(line, ' '), without_escapes);
    // Optional fields come after the first six, and end with a dash.
    const auto dash = std::ranges::find(fields, "-");
    if (dash - fields.begin() < 6 || fields.end() - dash < 3) continue;
    mounts.push_back(
        {std::strtoull(fields[0].c_str(), nullptr, 10), fields[2], fields[3], fields[4], dash[1], dash[2]});
  }
  return mounts;
}

std::vector<Mount> own_mounts() {
  return parse_mounts(read_text("/proc/self/mountinfo", kLongestList).value_or(""));
}

ForeignMounts ForeignMounts::of(pid_t pid) {
  std::error_code error;
  if (std::filesystem::equivalent(proc_path(pid, "ns/mnt"), "/proc/self/ns/mnt", error) || error) return {};
  return between(parse_mounts(read_text(proc_path(pid, "mountinfo"), kLongestList).value_or("")),
                 own_mounts(), proc_path(pid, "root"));
}

ForeignMounts ForeignMounts::between(const std::vector<Mount>& theirs, const std::vector<Mount>& ours,
                                     const std::string& root) {
  ForeignMounts found{root, {}};
  for (const Mount& their : theirs) {
    std::string place;
    for (const Mount& our : ours) {
      const auto rest = our.device == their.device ? below(our.root, their.root) : std::nullopt;
      if (rest && (place.empty() || joined(our.point, *rest) == their.point))
        place = joined(our.point, *rest);
    }
    found.places.emplace_back(their.point,
                              place.empty() ? joined(root, below("/", their.point).value()) : place);
  }
  return found;
}

std::optional<std::string> ForeignMounts::find(const std::string& path, std::optional<uint64_t> inode) const {
  std::string placed;
  size_t longest = 0;
  for (const auto& [point, place] : places) {
    const auto rest = point.size() >= longest ? below(point, path) : std::nullopt;
    if (!rest) continue;
    placed = joined(place, *rest);
    longest = point.size();
  }
  // Others of the traced processes may have had our mounts, as a container's supervisor does.
  for (const std::string& candidate : {placed, root + path, path}) {
    struct stat status {};
    if (stat(candidate.c_str(), &status) == 0 && inode.value_or(status.st_ino) == status.st_ino)
      return candidate;
  }
  return std::nullopt;
}

}  // namespace readshim
