// The memory of a whole tree of processes.
//
// The kernel keeps a peak only for each process, and those cannot be added up: they need not come at the
// same time, and a page that several processes map is in each. But smaps divides every page among those that
// map it, so a sum over the tree at one moment counts it once. Reading smaps walks the page tables, which is
// why no timed run is watched.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <future>
#include <optional>

namespace readshim {

// The most that any sample found of each.
struct TreeMemory {
  uint64_t private_bytes = 0;          // anonymous memory, which the kernel cannot take back without swap
  uint64_t shared_bytes = 0;           // mapped pages of files and of shared memory
  uint64_t largest_process_bytes = 0;  // resident
};

// Samples the processes below one, from a thread of its own.
class MemoryWatch {
 public:
  explicit MemoryWatch(pid_t ancestor);
  // Nothing if no sample found a process, or if none came near the kernel's own peak for the largest.
  std::optional<TreeMemory> finish(uint64_t peak_bytes);

 private:
  // In this order, so that the promise is broken, and the thread ends, before anything waits for it.
  std::future<std::optional<TreeMemory>> peaks_;
  std::promise<void> finished_;
};

}  // namespace readshim
