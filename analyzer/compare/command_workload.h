#pragma once

#include <deque>

#include "analyzer/compare/working_set.h"
#include "analyzer/compare/workload.h"
#include "analyzer/run/tracing/traced_run.h"

namespace readshim {

// One run is: --prepare, setting the cache, the command from start to end, and --check. A server is started,
// loaded and stopped in that place: the time and the output are then the load's, and the usage the server's.
class CommandWorkload : public Workload {
 public:
  // Throws Error for a missing program or a bad metric.
  CommandWorkload(const Plan& plan, WorkingSet& files, const Say& say);

  RunResult run(const ArmPlan& arm, const RunRequest& request) override;

 private:
  Outcome run_arm(const ArmPlan& arm, const RunRequest& request, const MemoryGroup* group, RunResult& result);
  Outcome run_command(Launch launch, double timeout_seconds, Tracing* tracing, RunResult& result);
  Outcome run_server(const Launch& server, double timeout_seconds, Tracing* tracing, RunResult& result);
  void check_written_files(const ArmPlan& arm, uint64_t start_ns, RunResult& result);
  void check_cap(const CapUsage& cap, RunResult& result);
  void read_metrics(const Outcome& outcome, RunResult& result);

  const Plan& plan_;
  WorkingSet& files_;
  WrittenFiles written_;
  Say say_;
  Clients clients_;
  std::deque<Metric> metrics_;
  bool has_run_ = false;
  SignalGate gate_{SignalGate::Mode::interrupt};
  std::optional<GroupHome> home_;  // within the gate's life, so that Ctrl-C leaves no group
};

}  // namespace readshim
