#pragma once

#include "analyzer/run/process/running.h"

namespace readshim {

// Measures what a server does between two moments.
class StretchMeter {
 public:
  // The folder is empty if the server is not traced.
  StretchMeter(ProcessFamily& server, std::string trace_folder);
  // Lets `settle_seconds` pass first, for the processes that served a client to end and be counted.
  Stretch finish(double settle_seconds) const;

 private:
  uint64_t explained_chars() const;

  ProcessFamily& server_;
  std::string folder_;
  uint64_t explained_before_;
  DiskMeter disks_;
  Usage before_;
  uint64_t from_realtime_ns_;
};

}  // namespace readshim
