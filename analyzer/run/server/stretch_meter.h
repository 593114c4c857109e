#pragma once

#include "analyzer/run/server/server.h"

namespace readshim {

// Measures what a server does between two moments.
class StretchMeter {
 public:
  // The folder is empty if the server is not traced.
  StretchMeter(Server& server, std::string trace_folder);
  // Lets `settle_seconds` pass first, for the processes that served a client to end and be counted.
  Stretch finish(double settle_seconds) const;

 private:
  uint64_t explained_chars() const;

  Server& server_;
  std::string folder_;
  uint64_t explained_before_;
  DiskMeter disks_;
  Usage before_;
  uint64_t from_realtime_ns_;
};

}  // namespace readshim
