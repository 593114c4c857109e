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
#include "analyzer/run/tracing/controller.h"
#include "analyzer/run/tracing/trace_folder.h"
#include "analyzer/run/tracing/traced_run.h"

namespace readshim {

// Why the plan cannot be run live, as when an arm would go on acting after its slice. Empty if it can.
std::string why_not_live(const Plan& plan);

class LiveWorkload : public Workload {
 public:
  RunResult run(const ArmPlan& arm, const RunRequest& request) override;
  void finish(double seconds_left) override;
  std::vector<Request> take_requests() override { return std::move(requests_); }

 protected:
  // All the arms must be in the plan, unless it needs standby.
  LiveWorkload(const Plan& plan, WorkingSet& files);

  // Once `folder_` has been made.
  void set_up_tracing();
  // In place of the board, for processes on standby. The derived class must drop `controller_` before them.
  void take_control();
  Switch& board();
  // Returns whether any read was made before `clock_` reached `seconds`.
  bool wait_for_reads(double seconds);
  Summary summarize_so_far(const Policy& policy, const std::optional<Stretch>& stretch);
  // Reads the log of requests, if there is one, until it reaches to the end of the last slice or
  // `is_last_look` holds for the time that has passed. `wait` passes the time between looks.
  void read_requests(const std::function<bool(double)>& is_last_look,
                     const std::function<void(double)>& wait);

  const Plan& plan_;
  const double slice_seconds_;
  SignalGate signals_{SignalGate::Mode::interrupt};
  std::optional<TemporaryFolder> folder_;
  std::optional<Switchboard> board_;
  std::optional<Tracing> tracing_;
  std::optional<Controller> controller_;
  std::string in_force_;  // the arm's name
  Stopwatch clock_;
  const uint64_t start_realtime_ns_ = realtime_ns();

 private:
  struct Moment {
    double seconds = 0;
    ReadCounts reads;
    Usage usage;
  };

  // Any of these may throw ServerFailure.
  virtual ProcessFamily& family() = 0;
  // Returns once reads are being made.
  virtual void start() = 0;
  virtual void require_alive() = 0;
  // Throws WorkloadEnded if the load ends well meanwhile.
  virtual void pass(double seconds) = 0;
  // As pass(), but it may end early to spare the clients. Returns whether it did not.
  virtual bool pass_unless_hurt(double seconds) = 0;
  // Of a slice, from when it had settled.
  virtual double score(const ArmPlan& arm, const ReadCounts& reads, double read_throughput) = 0;
  virtual void describe_in(RunNotes& notes) = 0;
  virtual void stop(double seconds_left) = 0;

  Moment now();
  void time_slice(const ArmPlan& arm, RunResult& result);
  void profile(const Policy& policy, RunResult& result);
  void telling_failures(const std::function<void()>& work) const;

  WorkingSet& files_;
  Moment last_;
  uint64_t last_slice_end_ns_ = 0;
  std::vector<Request> requests_;
  bool has_started_ = false;
  bool has_timed_a_slice_ = false;
  bool has_checked_log_ = false;
  bool has_set_cache_ = false;
};

// live_server.cpp: a server and a load that are started for the comparison. Throws Error.
std::unique_ptr<Workload> make_live_server(const Plan& plan, WorkingSet& files, const Say& say);
// live_process.cpp: the process of --pid, under the traffic that it has. Throws Error.
std::unique_ptr<Workload> make_live_process(const Plan& plan, WorkingSet& files);

}  // namespace readshim
