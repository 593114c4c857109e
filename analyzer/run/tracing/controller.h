// Takes control of the processes on standby in a family, for as long as it lives. See shim/abi/doorbell.h.
#pragma once

#include <condition_variable>
#include <map>
#include <mutex>
#include <thread>

#include "analyzer/run/process/running.h"
#include "analyzer/run/tracing/doorbell.h"
#include "analyzer/run/tracing/switchboard.h"

namespace readshim {

bool is_on_standby(const ProcessFamily& family);

class Controller : public Switch {
 public:
  struct Wishes {
    std::string trace_folder;  // as the processes see it
    uint64_t max_trace = 0;
    bool stacks = false;
  };

  // Throws Error.
  Controller(const ProcessFamily& family, Wishes wishes, Choices choices, bool logs_reads);
  ~Controller() override;
  Controller(const Controller&) = delete;
  Controller& operator=(const Controller&) = delete;

  // A policy that is not among the choices takes a new session, in which files are mapped or opened afresh.
  void switch_to(const Policy& choice, bool logs_reads) override;
  ReadCounts counts() const override;

  // Call it now and then, for the programs that have started since. A forked child needs no call. Throws
  // Error if a process has another controller, or has refused.
  void look_for_processes();
  // Changes whenever the processes have had to join afresh, as after we were stopped for longer than the
  // lease.
  uint64_t session() const { return serial_; }

 private:
  struct Member {
    pid_t pid;
    std::unique_ptr<Doorbell> doorbell;
    ReadCounts earlier = {};  // of other controllers
  };
  void ring(Member& member);
  void start_session();
  void renew_leases();

  const ProcessFamily& family_;
  const Wishes wishes_;
  Choices choices_;
  std::vector<Policy> recent_;  // the latest last
  abi::Doorbell::Request request_{};
  std::atomic<uint64_t> serial_;
  uint64_t order_;
  bool has_joined_ = false;  // any process

  mutable std::mutex mutex_;
  std::vector<Member> members_;
  std::condition_variable_any never_;
  std::jthread heartbeat_;
};

}  // namespace readshim
