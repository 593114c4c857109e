// The process that prefetches beside one timed run of `compare --prefetch`.
//
//   readshim --- keeper --- command
//         `----- prefetcher
//
// It is not below the keeper, so the run does not wait for it, and its usage must be added to the run's.
#pragma once

#include "analyzer/prefetch/fetch_list.h"
#include "analyzer/run/process/child.h"

namespace readshim {

class Prefetcher {
 public:
  // Starts the process, which joins the group if there is one, and then waits. Call it under a SignalGate,
  // while there is only one thread. Throws Error.
  Prefetcher(const FetchList& list, const ControlGroup* group);
  ~Prefetcher();
  Prefetcher(const Prefetcher&) = delete;
  Prefetcher& operator=(const Prefetcher&) = delete;

  // Makes it begin as this command is executed, which is just after the command's clock has started.
  void begin_with(Launch& launch) const;
  // Ends it once the requests in flight are done, so that none is left for the next run. Adds its CPU time
  // and device bytes to `usage`. False if it had been killed.
  bool finish(Usage& usage);

 private:
  File start_;
  pid_t pid_ = 0;
};

}  // namespace readshim
