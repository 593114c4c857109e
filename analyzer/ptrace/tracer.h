// The process that traces a command from outside, for `run --via ptrace`.
//
//   readshim --- keeper --- command --- its children
//         `----- tracer . . . . ' . . . . . '
//
// A call that the seccomp filter stops would fail without a tracer, and a filter cannot be removed. So the
// tracer has a session of its own, holds none of readshim's descriptors, blocks every signal, and stays until
// the last traced process has ended. It is not below the keeper, so its own work is not counted as theirs.
#pragma once

#include "analyzer/base/file.h"
#include "analyzer/run/probes/probes.h"
#include "analyzer/run/process/preload.h"

namespace readshim {

class Tracer {
 public:
  // Call it while there is only one thread. Throws Error.
  explicit Tracer(const ShimOptions& options);
  Tracer(const Tracer&) = delete;
  Tracer& operator=(const Tracer&) = delete;

  // In the process that is about to exec the command. False, with errno, if it cannot be traced.
  bool submit_to() const;
  // Whether it has died, and so taken the traced processes with it. If they have all ended, this first waits
  // for it to finish the trace.
  bool has_died(bool is_due_to_end) const;

 private:
  File socket_;
  pid_t pid_ = 0;
};

// Whether a command could be traced here, and if not, why.
Probe probe_ptrace();

}  // namespace readshim
