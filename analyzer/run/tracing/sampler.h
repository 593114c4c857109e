#pragma once

#include <map>
#include <set>
#include <string>

#include "analyzer/analysis/counting/byte_set.h"
#include "analyzer/trace/first_touches.h"
#include "analyzer/trace/image.h"
#include "analyzer/trace/run_notes.h"

namespace readshim {

// What /proc shows of a process's memory.
struct MemoryView {
  std::string folder;
  std::string maps;
};

// Of the process `pid`, if it is the one for which the trace file at `path` is still being written. That
// shows that the pid is not reused or from another namespace. The library has the file mapped, under a path
// that ends in `name`. A tracer holds a lock on it.
std::optional<MemoryView> view_if_traced(uint32_t pid, const abi::Header& header, const std::string& path,
                                         const std::string& name);

// Looks at the traced processes' page tables from outside, so that pages are known even if a process is
// killed or they are evicted before the shim counts them.
class Sampler {
 public:
  explicit Sampler(std::string trace_folder) : folder_(std::move(trace_folder)) {}

  void sample();
  void add_to(RunNotes& notes) const;

  // From now on, also notes when each page of a file was first found present.
  void time_touches() { times_touches_ = true; }
  // Fills in the run's TouchNotes.
  std::vector<FirstTouch> take_touches(RunNotes& run);

 private:
  struct Seen {
    uint32_t file = 0;
    ByteSet pages;
    size_t settled_counts = 0;  // see SampledPages
  };
  struct TimedFile {
    uint32_t index = 0;  // in touch_notes_.files
    std::vector<abi::Extent> present;
  };
  void forget_undone_prefaults(const Image& image, uint32_t mapping, Seen& seen);
  void note_new_pages(const Image& image, const std::string& name, uint32_t file,
                      const std::vector<abi::Extent>& found);
  // Returns whether the process is still running this image.
  bool sample_image(const std::string& path);
  std::optional<MemoryView> find_process(const Image& image, const std::string& name);
  void sample_pages(const Image& image, const std::string& name, const std::string& proc_folder);

  std::string folder_;
  std::set<std::string> ended_;
  // The pids of descendants in pid namespaces of their own, by the number that they have there. For one
  // sample.
  std::optional<std::multimap<uint32_t, uint32_t>> nested_pids_;
  SetBudget budget_{16 << 20};
  std::map<std::pair<std::string, uint32_t>, Seen> seen_;  // by image and mapping
  uint64_t peak_mappings_ = 0;
  uint32_t gaps_ = 0;

  bool times_touches_ = false;
  std::map<std::pair<uint64_t, uint64_t>, TimedFile> timed_;  // by device and inode
  TouchNotes touch_notes_;
  std::vector<FirstTouch> touches_;  // by the clock's own time
};

}  // namespace readshim
