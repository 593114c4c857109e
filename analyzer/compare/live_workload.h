// One server under one load, whose policy is switched while it runs. A run of an arm is a slice of that time:
//
//     switch   settled                       kernel's counts; next switch
//       |--------|-----------------------------|
//                 `--- bytes in a second ---'
//
// The first tenth is left out, since requests that the last arm slowed or sped up are still under way. A
// profile is a slice in which reads are logged; in all others they are only counted.
#pragma once

#include "analyzer/base/progress.h"
#include "analyzer/compare/working_set.h"
#include "analyzer/compare/workload.h"
#include "analyzer/run/server/server.h"
#include "analyzer/run/tracing/trace_folder.h"
#include "analyzer/run/tracing/traced_run.h"

namespace readshim {

// Throws Error if an arm of the plan would go on acting after its slice.
void require_switchable(const Plan& plan);

class LiveWorkload : public Workload {
 public:
  // All the arms must be in the plan. Throws Error.
  LiveWorkload(const Plan& plan, WorkingSet& files, const Say& say);

  RunResult run(const ArmPlan& arm, const RunRequest& request) override;
  void finish(double seconds_left) override;

 private:
  struct Moment {
    double seconds = 0;
    ReadCounts reads;
    Usage usage;
  };

  ShimOptions shim_options() const;
  void start();
  // Throws WorkloadEnded if the load ends well meanwhile.
  void pass(double seconds);
  // Throws ServerFailure if the load, which has ended, did not end well.
  void end_load();
  Moment now();
  void time_slice(RunResult& result);
  void profile(const Policy& policy, RunResult& result);
  Summary summarize_so_far(const Policy& policy, const std::optional<Stretch>& stretch);
  [[noreturn]] void fail_for(const ServerFailure& failure) const;
  [[noreturn]] void fail_without_reads();

  const Plan& plan_;
  const double slice_seconds_;
  WorkingSet& files_;
  Clients clients_;
  SignalGate signals_{SignalGate::Mode::interrupt};
  TemporaryFolder folder_;
  Switchboard board_;
  Tracing tracing_;
  std::unique_ptr<Server> server_;
  std::unique_ptr<Child> load_;  // null once it has ended
  std::string in_force_;         // the arm's name
  Stopwatch clock_;
  Moment last_;
  bool has_set_cache_ = false;
};

}  // namespace readshim
