// What is mounted where, for this process and for one that has mounts of its own.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace readshim {

struct Mount {
  uint64_t id = 0;
  std::string device;  // "major:minor"
  std::string root;    // the folder of its file system that is mounted
  std::string point;
  std::string type = "unknown";
  std::string source;
};

std::vector<Mount> parse_mounts(const std::string& mountinfo);
std::vector<Mount> own_mounts();

// How to reach, from here, the files of a process in a container. A volume is mounted here too, under another
// path, which outlasts the container. Anything else can be reached only through /proc, while the process
// lives.
struct ForeignMounts {
  std::string root;                                         // in /proc. Empty if the process has our mounts.
  std::vector<std::pair<std::string, std::string>> places;  // each of its mount points, and our path for it

  static ForeignMounts of(pid_t pid);
  static ForeignMounts between(const std::vector<Mount>& theirs, const std::vector<Mount>& ours,
                               const std::string& root);

  explicit operator bool() const { return !root.empty(); }
  // Our path for the process's. Nothing if none leads to a file, or to one with that inode.
  std::optional<std::string> find(const std::string& path, std::optional<uint64_t> inode = {}) const;
};

}  // namespace readshim
