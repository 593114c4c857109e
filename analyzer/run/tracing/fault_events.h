// The kernel's page-fault events for a process and all that it starts, through perf_event_open. They need no
// privilege while kernel.perf_event_paranoid is 2 or less, and cover the faults of user code only.
#pragma once

#include "analyzer/run/tracing/perf_stream.h"

namespace readshim {

struct FaultEvent {
  enum class Kind : uint8_t { fault, mapping, fork, exec, new_thread, end_of_thread, lost };
  Kind kind = Kind::fault;
  uint64_t time_ns = 0;  // by the real-time clock
  uint32_t pid = 0;
  uint32_t thread = 0;
  uint32_t parent = 0;  // of a fork
  uint64_t address = 0;
  uint64_t length = 0;  // of a mapping; or how many events were lost

  uint64_t instruction = 0;
  uint64_t top_of_stack =
      0;  // where a function that calls no other has its return address; 0 if not asked for

  uint64_t offset = 0;
  uint64_t inode = 0;
  uint32_t protection = 0;
  uint32_t flags = 0;
  std::string path;
};

class FaultEvents {
 public:
  // Calls `receive` on a thread of its own, in order of time, until it is destroyed. Throws Error.
  FaultEvents(std::span<const pid_t> threads, bool with_callers,
              const std::function<void(const FaultEvent&)>& receive, int patience_ms = -1);

 private:
  PerfStream<FaultEvent> stream_;
};

}  // namespace readshim
