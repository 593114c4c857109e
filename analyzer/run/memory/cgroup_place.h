// Where this process may make a control group with a memory limit. Looking changes nothing.
//
// In cgroup v2 a group's children can have limits only while it has no process of its own, unless it is the
// root. And a process may be moved only by someone who can write to a group above both its old and its new
// one.
#pragma once

#include <filesystem>
#include <string>

namespace readshim {

struct CgroupPlace {
  enum class Way : uint8_t {
    none,
    under,    // `parent` gives memory limits to its children, and is ours to write to
    own,      // readshim is alone in `parent`, and so can step aside into a child
    systemd,  // systemd-run can start readshim again in a group that is delegated to it
  };
  Way way = Way::none;
  std::filesystem::path parent = {};
  std::filesystem::path current = {};  // readshim's own group
  std::string words = {};              // how; or why not, and the remedy
};

CgroupPlace find_cgroup_place();
[[noreturn]] void refuse_memory_cap(const std::string& why);

}  // namespace readshim
