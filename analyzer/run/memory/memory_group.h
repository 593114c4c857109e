// The control groups of --memory: a new one for each run, so that its counts are that run's.
#pragma once

#include <functional>

#include "analyzer/base/file.h"
#include "analyzer/run/memory/cgroup_place.h"
#include "analyzer/trace/run_notes.h"

namespace readshim {

// The group under which those of the runs are made. It is left as it was found.
class GroupHome {
 public:
  GroupHome();
  ~GroupHome() { leave(); }
  GroupHome(const GroupHome&) = delete;
  GroupHome& operator=(const GroupHome&) = delete;

  // For a new group.
  std::filesystem::path next_name() const;
  // Where readshim itself is now.
  const std::filesystem::path& own_group() const { return place_.current; }

 private:
  void leave();

  CgroupPlace place_;
};

class MemoryGroup {
 public:
  // With no swap, so that the cap is one on all memory. Throws Error.
  MemoryGroup(const GroupHome& home, uint64_t cap_bytes);
  // Any process that is left goes on in readshim's own group, with no cap.
  ~MemoryGroup();
  MemoryGroup(const MemoryGroup&) = delete;
  MemoryGroup& operator=(const MemoryGroup&) = delete;

  uint64_t cap_bytes() const { return cap_bytes_; }
  // A process joins by writing "0" to this.
  int entrance() const { return entrance_.fd(); }
  // Does the work in a child that has joined, so that the pages which it reads are charged to the group. What
  // that reclaims and fetches again is left out of usage().
  void run_inside(const std::function<void()>& work);
  CapUsage usage() const;

 private:
  const GroupHome& home_;
  std::filesystem::path path_;
  uint64_t cap_bytes_;
  File entrance_;
  CapUsage before_;
};

}  // namespace readshim
