#pragma once

#include <string>
#include <vector>

#include <set>
#include "analyzer/advice/conditions.h"
#include "analyzer/analysis/summary/summary.h"
#include "analyzer/run/memory/control_group.h"

namespace readshim {

struct CacheReport {
  size_t files = 0;
  uint64_t bytes = 0;
  uint64_t memory_bytes = 0;
  std::optional<Storage> storage;  // of the busiest file
  std::optional<uint64_t> bytes_per_fault;
  std::string not_evicted;  // a file that stayed cached
  std::string vanished;     // the busiest file that was not there when a run was about to start
};

// The program's own files, whose place in the page cache `compare` sets before each run.
class WorkingSet {
 public:
  WorkingSet() = default;
  explicit WorkingSet(const Summary& profile) { add(profile); }
  // Takes in the files of another command.
  void add(const Summary& profile);

  void set_state(CacheState state);
  // A cached page is charged to whoever read it first, so this evicts, and warms from inside the group.
  void set_state(CacheState state, ControlGroup& group);
  uint64_t cached_bytes() const;
  // Of their devices. Throws Error if the busiest file has none.
  const std::set<std::string>& read_ahead_settings();
  const CacheReport& report() const { return report_; }

  // Sizes and times of change, by which to tell later that the program wrote to its input.
  using Stamps = std::vector<std::array<int64_t, 3>>;
  Stamps stamps() const;
  std::vector<FileNames> changed_since(const Stamps& before) const;

 private:
  struct Member : FileNames {
    std::vector<abi::Extent> to_warm;
    std::vector<abi::Extent> touched;
  };
  std::vector<Member> members_;
  uint64_t whole_size_ = 0;
  CacheReport report_;
  std::set<std::string> read_ahead_settings_;
  size_t looked_up_ = 0;  // the members whose settings are in that
};

}  // namespace readshim
