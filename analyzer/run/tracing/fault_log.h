// Turns fault events into the first touches of the files that the program mapped.
//
// The events themselves say what lies at each address at each moment. At the end, the trace says which of
// those mappings were the program's own, and not the loader's or the shim's.
#pragma once

#include <deque>
#include <map>
#include <unordered_map>

#include "analyzer/run/tracing/fault_events.h"
#include "analyzer/trace/first_touches.h"

namespace readshim {

class FaultLog {
 public:
  explicit FaultLog(bool with_stacks) : with_stacks_(with_stacks) {}

  void add(const FaultEvent& event);
  // Fills in the run's TouchNotes, from the trace files in the folder.
  std::vector<FirstTouch> finish(const std::string& folder, RunNotes& run);

 private:
  struct Region {
    uint64_t end = 0;
    uint64_t to_offset = 0;  // added to an address
    uint64_t inode = 0;
    const std::string* path = nullptr;
    bool is_code = false;
  };
  using Space = std::map<uint64_t, Region>;  // by address
  // One file at one place in one process: its pid, Region::to_offset and the inode.
  using Place = std::tuple<uint32_t, uint64_t, uint64_t>;
  using Frames = std::vector<std::pair<const std::string*, uint64_t>>;  // modules, and offsets in their files

  static const Region* find(const Space& space, uint64_t address);
  void map(const FaultEvent& event);
  void fault(const FaultEvent& event);
  static Frames frames_of(const Space& space, const FaultEvent& event);
  std::vector<uint32_t> find_files(const std::string& folder, TouchNotes& notes) const;
  void add_stacks(TouchNotes& notes, const ForeignMounts& mounts) const;

  bool with_stacks_;
  std::map<std::string, uint64_t> inodes_;  // by path
  std::unordered_map<uint32_t, Space> spaces_;
  std::unordered_map<uint32_t, uint32_t> other_threads_;  // by pid; a process lasts until its last one ends
  // By the name of a trace file, the process that mapped it. In a pid namespace, the file has another number.
  std::map<std::string, uint32_t> pids_;
  std::map<Place, uint32_t> places_;
  std::map<Frames, uint32_t> stacks_;
  std::map<std::tuple<const std::string*, uint64_t, uint64_t>, uint64_t>
      seen_;                        // a bit for each page of a file
  std::deque<FirstTouch> touches_;  // by the clock's own time, and by place where the record has a file
  uint64_t missed_ = 0;
};

}  // namespace readshim
