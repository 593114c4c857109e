// Where this process may make a control group with a memory limit. Looking changes nothing.
//
// In cgroup v2 a group's children can have limits only while it has no process of its own, unless it is the
// root. And a process may be moved only by someone who can write to a group above both its old and its new
// one.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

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

// Getting a control group from systemd, which gives one only to a command that it starts.
// Call before anything runs. Throws Error if there can be no group; where only systemd can make one, starts
// readshim again under it, and does not return.
void require_memory_groups();
// In the readshim that was started again, the arguments of the first.
std::optional<std::vector<std::string>> take_passed_arguments();
bool was_started_by_systemd_run();

}  // namespace readshim
