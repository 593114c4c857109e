// A server's run from start to stop, with its load in between. With no load, its start is measured.
#pragma once

#include "analyzer/run/server/server.h"
#include "analyzer/run/tracing/traced_run.h"

namespace readshim {

struct LoadedRun {
  Outcome server;
  Outcome load;
  Stretch stretch;
  double ready_slack_seconds = 0;  // see Server
  int interrupted_by = 0;          // during the load
};

// With `tracing`, the server runs under the shim and leaves a trace with notes. Throws ServerFailure; if the
// load shares our streams, its failure is only in the result.
LoadedRun run_under_load(Launch server, const Launch& load, Clients& clients, const SignalGate& gate,
                         Tracing* tracing);

// The advice that goes with a load's failure, if there is any.
Failure describe_failed_load(const Service& service, const Failure& failure);

}  // namespace readshim
