// Where this process may make a control group with limits on memory or on a device. Looking changes nothing.
//
// In cgroup v2 a group's children can have limits only while it has no process of its own, unless it is the
// root. And a process may be moved only by someone who can write to a group above both its old and its new
// one.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>
#include "analyzer/base/device.h"

namespace readshim {

// What a run's group holds it to.
struct Limits {
  std::optional<uint64_t> memory_bytes = {};
  Device device = {};  // counts only if it is capped

  explicit operator bool() const { return memory_bytes || device.is_capped(); }
  // The kernel's names of the controllers that they need.
  std::vector<std::string> controllers() const;
  // Throws Error.
  [[noreturn]] void refuse(const std::string& why) const;
};

struct CgroupPlace {
  enum class Way : uint8_t {
    none,
    under,    // `parent` gives those limits to its children, and is ours to write to
    own,      // readshim is alone in `parent`, and so can step aside into a child
    systemd,  // systemd-run can start readshim again in a group that is delegated to it
  };
  Way way = Way::none;
  std::filesystem::path parent = {};
  std::filesystem::path current = {};  // readshim's own group
  std::string words = {};              // how; or why not, and the remedy
};

CgroupPlace find_cgroup_place(const Limits& limits);
// Sets the device's `how`: capped where that can be done. Throws Error if it was asked for and cannot.
void choose_how(Device& device, bool with_memory);

// Getting a control group from systemd, which gives one only to a command that it starts.
// Call before anything runs. Does nothing without limits. Throws Error if there can be no group; where only
// systemd can make one, starts readshim again under it, and does not return.
void require_groups(const Limits& limits);
// In the readshim that was started again, the arguments of the first.
std::optional<std::vector<std::string>> take_passed_arguments();
bool was_started_by_systemd_run();

}  // namespace readshim
