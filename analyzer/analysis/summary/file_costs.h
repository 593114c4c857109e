// A run's time, shared out among its files.
#pragma once

#include "analyzer/analysis/summary/summary.h"

namespace readshim {

// Estimates, since the kernel counts waits and fetches only for a whole process.
struct FileCost {
  double device_seconds = 0;  // in fetching the file, and waiting for that
  double memory_seconds = 0;  // in calls and faults that the page cache served
  double fetched_bytes = 0;
  double requests = 0;

  void add(const FileCost& other);
};

struct FileCosts {
  std::vector<FileCost> of_files;  // beside Summary::files
  double unclaimed_seconds = 0;    // of waiting for pages of no file in the trace, such as a library's
  // The time of which those are parts. That is the wall time, but for a server, whose busy time is what
  // counts.
  double run_seconds = 0;
  // If not, the trace has no times that can be trusted, and the seconds are from counts at typical rates.
  bool is_measured = false;
};

FileCosts costs_of(const Summary& summary);

// Whether pages may have left the cache during the run, for want of memory.
bool was_short_of_memory(const Summary& summary);

}  // namespace readshim
