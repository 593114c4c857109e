// The control groups of --memory and --device: a new one for each run, so that its counts are that run's.
#pragma once

#include <functional>

#include "analyzer/base/file.h"
#include "analyzer/run/memory/cgroup_place.h"
#include "analyzer/trace/run_notes.h"

namespace readshim {

// The group under which those of the runs are made. It is left as it was found.
class GroupHome {
 public:
  explicit GroupHome(const Limits& limits);
  ~GroupHome() { leave(); }
  GroupHome(const GroupHome&) = delete;
  GroupHome& operator=(const GroupHome&) = delete;

  const Limits& limits() const { return limits_; }
  // For a new group.
  std::filesystem::path next_name() const;
  // Where readshim itself is now.
  const std::filesystem::path& own_group() const { return place_.current; }

 private:
  void leave();
  bool switch_controllers(char sign) const;

  Limits limits_;
  CgroupPlace place_;
};

class ControlGroup {
 public:
  // With no swap, so that a cap on memory is one on all of it. Throws Error.
  explicit ControlGroup(const GroupHome& home);
  // Any process that is left goes on in readshim's own group, with no cap.
  ~ControlGroup();
  ControlGroup(const ControlGroup&) = delete;
  ControlGroup& operator=(const ControlGroup&) = delete;

  // UINT64_MAX if only the device is capped.
  uint64_t cap_bytes() const { return home_.limits().memory_bytes.value_or(UINT64_MAX); }
  bool caps_memory() const { return home_.limits().memory_bytes.has_value(); }
  // Caps the reads from each disk, if the limits say so. It comes after warming, which need not be slow.
  // Throws Error.
  void cap_device() const;
  // A process joins by writing "0" to this.
  int entrance() const { return entrance_.fd(); }
  // Does the work in a child that has joined, so that the pages which it reads are charged to the group. What
  // that reclaims and fetches again is left out of usage().
  void run_inside(const std::function<void()>& work);
  // Nothing unless it caps memory.
  std::optional<CapUsage> usage() const;

 private:
  const GroupHome& home_;
  std::filesystem::path path_;
  File entrance_;
  CapUsage before_;
};

}  // namespace readshim
