// The first touches of a trace's mappings, as a replay repeats them.
#pragma once

#include <vector>

#include "analyzer/analysis/summary/summary.h"

namespace readshim {

struct Touch {
  double time_ns = 0;  // from the start of the trace
  const Image* image = nullptr;
  uint32_t thread = 0;
  uint32_t file = 0;  // in Trace::files
  uint64_t offset = 0;
  uint32_t length = 0;
  uint32_t assumed_bytes = 0;  // of that length: what took no fault, and is taken as used since it is a scan
  uint32_t present_bytes = 0;  // the most that it can stand for
  // A port to pread would fetch a record in one call. So where a thread's touches in a row cover a range with
  // no gap, the first has that range here, and the others have a length of 0.
  uint32_t read_length = 0;
  uint64_t read_offset = 0;
  bool is_earlier = false;  // than the window, so that it is not repeated
};

// Those of the program's own files up to the end of the summary's window, in order of time.
std::vector<Touch> list_touches(const Summary& summary);

}  // namespace readshim
