// Some system calls of running threads and of all that they start, from the kernel's tracepoints. That needs
// root, or CAP_PERFMON and a tracefs that can be read.
#pragma once

#include <array>

#include "analyzer/run/probes/probes.h"
#include "analyzer/run/tracing/perf_stream.h"

namespace readshim::outside {

struct CallEvent {
  enum class Kind : uint8_t { entry, exit, lost };
  Kind kind = Kind::entry;
  uint64_t time_ns = 0;  // by the monotonic clock
  pid_t pid = 0;
  pid_t thread = 0;
  long number = 0;
  // At the exit, the first is the result. For `lost`, it is the number of events.
  std::array<uint64_t, 6> arguments = {};
};

using CallEvents = PerfStream<CallEvent>;

// On our own thread.
Probe probe_tracepoints();

// Throws Error.
std::unique_ptr<CallEvents> listen_to_calls(std::span<const pid_t> threads, std::span<const long> numbers,
                                            decltype(CallEvents::Reader::receive) receive);

}  // namespace readshim::outside
