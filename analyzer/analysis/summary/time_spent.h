// Where a run's time went, and what free reads could gain at most.
#pragma once

#include "analyzer/analysis/summary/summary.h"

namespace readshim {

// In seconds, added up over all threads. All are unknown if `why_unknown` says something.
struct TimeSpent {
  Quantity device_wait;      // in the reads and the faults that went to the device
  Quantity cached_reads;     // in the other reads
  Quantity opens;            // in opening and closing files, and seeking in them
  Quantity faults;           // the kernel's work on mappings of the program's files
  Quantity rest;             // of the wall time; unknown if threads overlap so that nothing is left
  Quantity ceiling;          // the speed-up if all but the rest took no time
  double wait_in_calls = 0;  // the part of the first that was not in faults
  const char* why_unknown = nullptr;
};

TimeSpent time_spent(const Summary& summary);

}  // namespace readshim
