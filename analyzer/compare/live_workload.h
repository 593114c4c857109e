// One server under one load, whose policy is switched while it runs. A run of an arm is a slice of that time:
//
//     switch   settled                       kernel's counts; next switch
//       |--------|-----------------------------|
//                 `--- bytes in a second ---'
//
// The first tenth is left out, since requests that the last arm slowed or sped up are still under way. A
// profile is a slice in which reads are logged; in all others they are only counted.
//
// With --pid, the server and its load are not ours, and only the switching is. Its traffic comes at its own
// pace, so a slice is scored by the time that its reads took.
#pragma once

#include "analyzer/base/progress.h"
#include "analyzer/compare/working_set.h"
#include "analyzer/compare/workload.h"
#include "analyzer/run/server/server.h"
#include "analyzer/run/tracing/controller.h"
#include "analyzer/run/tracing/trace_folder.h"
#include "analyzer/run/tracing/traced_run.h"

namespace readshim {

// Throws Error if an arm of the plan would go on acting after its slice.
void require_switchable(const Plan& plan);

class LiveWorkload : public Workload {
 public:
  // All the arms must be in the plan, unless it needs standby. Throws Error.
  LiveWorkload(const Plan& plan, WorkingSet& files, const Say& say);

  RunResult run(const ArmPlan& arm, const RunRequest& request) override;
  void finish(double seconds_left) override;
  std::vector<Request> take_requests() override { return std::move(requests_); }

 private:
  struct Moment {
    double seconds = 0;
    ReadCounts reads;
    Usage usage;
  };

  ShimOptions shim_options() const;
  void start();
  void start_server();
  void start_load();
  void take_control();
  void wait_for_reads();
  ProcessFamily& family();
  Switch& board();
  // Throws WorkloadEnded if the load ends well meanwhile.
  void pass(double seconds);
  // Throws ServerFailure if the load, which has ended, did not end well.
  void end_load();
  Moment now();
  // As pass(), but it ends early if reads have become far slower than the baseline's. Returns whether it did
  // not.
  bool pass_unless_hurt(double seconds);
  void time_slice(RunResult& result);
  void stop_server(double seconds_left);
  void read_requests();
  void profile(const Policy& policy, RunResult& result);
  Summary summarize_so_far(const Policy& policy, const std::optional<Stretch>& stretch);
  [[noreturn]] void fail_for(const ServerFailure& failure) const;
  [[noreturn]] void fail_without_reads();

  const Plan& plan_;
  const double slice_seconds_;
  bool has_timed_a_slice_ = false;
  WorkingSet& files_;
  Clients clients_;
  SignalGate signals_{SignalGate::Mode::interrupt};
  ForeignMounts mounts_;
  std::optional<RunningProcess> process_;  // with --pid
  std::optional<TemporaryFolder> folder_;
  std::optional<Switchboard> board_;
  std::optional<Tracing> tracing_;
  std::unique_ptr<Server> server_;
  std::optional<Controller> controller_;  // in place of the board, for a process on standby
  std::unique_ptr<Child> load_;           // null once it has ended
  std::string in_force_;                  // the arm's name
  Stopwatch clock_;
  Moment last_;
  std::vector<double> baseline_speeds_;  // of its reads, in each slice
  const uint64_t start_realtime_ns_ = realtime_ns();
  uint64_t last_slice_end_ns_ = 0;
  std::vector<Request> requests_;
  bool has_started_ = false;
  bool has_checked_log_ = false;
  bool has_set_cache_ = false;
};

}  // namespace readshim
