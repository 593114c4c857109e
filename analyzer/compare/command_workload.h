// Workloads that start the program afresh for each run.
#pragma once

#include <deque>

#include "analyzer/compare/working_set.h"
#include "analyzer/compare/workload.h"
#include "analyzer/prefetch/prefetcher.h"
#include "analyzer/run/memory/control_group.h"
#include "analyzer/run/memory/read_ahead.h"
#include "analyzer/run/tracing/traced_run.h"

namespace readshim {

// One run is: --prepare, setting the cache, the command from start to end, and --check.
class CommandWorkload : public Workload {
 public:
  // Throws Error for a missing program or a bad metric.
  CommandWorkload(const Plan& plan, WorkingSet& files, Say say);
  RunResult run(const ArmPlan& arm, const RunRequest& request) override;

 protected:
  virtual Launch launch_for(const ArmPlan& arm) const;
  // Fills in the result's usage and ending, and returns the outcome whose output counts. `tracing` may be
  // null.
  virtual Outcome execute(Launch launch, double timeout_seconds, Tracing* tracing, RunResult& result);
  // For a timed run that has succeeded.
  virtual void score(const Outcome& outcome, RunResult& result);

  const Plan& plan_;
  SignalGate signals_{SignalGate::Mode::interrupt};
  std::optional<Prefetcher> prefetcher_;  // during a run of that arm; `execute` makes it begin with the clock

 private:
  Outcome run_arm(const ArmPlan& arm, const RunRequest& request, Launch launch, RunResult& result);
  void finish_prefetch(const Outcome& outcome, RunResult& result);
  void check_written_files(const ArmPlan& arm, uint64_t start_ns, RunResult& result);
  void estimate(RunResult& result) const;
  void check_cap(const CapUsage& cap, RunResult& result);

  WorkingSet& files_;
  WrittenFiles written_;
  Say say_;
  std::deque<Metric> metrics_;
  bool has_run_ = false;
  std::optional<GroupHome> home_;  // within the gate's life, so that Ctrl-C leaves no group
  ReadAhead read_ahead_{say_};
};

// A server is started, loaded and stopped in the command's place. The time and the output are then the
// load's, and the usage the server's.
class ServerWorkload : public CommandWorkload {
 public:
  ServerWorkload(const Plan& plan, WorkingSet& files, const Say& say);

 private:
  Launch launch_for(const ArmPlan& arm) const override;
  Outcome execute(Launch server, double timeout_seconds, Tracing* tracing, RunResult& result) override;

  Clients clients_;
};

}  // namespace readshim
