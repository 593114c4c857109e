// One life of a server: started, ready, warmed, loaded, stopped.
#pragma once

#include "analyzer/base/progress.h"
#include "analyzer/run/process/running.h"
#include "analyzer/run/server/service.h"

namespace readshim {

// By which time the server has been ended.
struct ServerFailure {
  Failure failure;  // completes "the program ..."
  bool timed_out = false;
};

// A server is its command and every descendant, so one that forks into the background is like any other. Each
// member may throw ServerFailure, and Interrupted after Ctrl-C.
class Server : public ProcessFamily {
 public:
  // Throws Error if --ready succeeds already.
  Server(const Launch& launch, Clients& clients, const SignalGate& gate)
      : clients_(clients.with_none_ready(gate)), signals_(gate), child_(launch, gate) {}
  // Stops it in the proper way if that has not been tried. A second Ctrl-C cuts that short.
  ~Server() override;
  Server(const Server&) = delete;
  Server& operator=(const Server&) = delete;

  // Waits until it is ready, and warms it. The limit is for --warm-load.
  void get_ready(double timeout_seconds);
  // `when` completes "the program exited ...".
  void require_alive(const std::string& when);
  // For after a client has failed: a server that is dying drops its connections a moment before it is seen to
  // end.
  void let_it_end() { child_.wait(Child::Until::all_end, 0.3); }
  // Stops it, and adds the end of its output to the failure.
  [[noreturn]] void fail_with(Failure failure, bool timed_out = false);
  Outcome stop();

  Usage usage() override;
  // The most by which Usage::ready_seconds can be too long, since --ready is only tried now and then.
  double ready_slack_seconds() const { return ready_slack_seconds_; }
  pid_t pid() const { return child_.pid(); }
  uint64_t start_realtime_ns() const { return child_.start_realtime_ns(); }
  std::vector<uint32_t> running_pids() const override { return child_.running_pids(); }

 private:
  bool is_alive();
  // Returns why it failed, or nothing. Unless the server may end meanwhile, `when` is as for require_alive().
  Failure run_client(const std::string& option, const std::string& command, double timeout_seconds,
                     const std::string& when);
  // Returns what went wrong, or nothing.
  Failure end();

  Clients& clients_;
  const SignalGate& signals_;
  Child child_;
  Stopwatch age_;
  std::optional<double> ready_seconds_;
  double ready_slack_seconds_ = 0;
  bool is_ending_ = false;
};

}  // namespace readshim
