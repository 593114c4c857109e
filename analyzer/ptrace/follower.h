// The tracer's loop: it waits for traced threads to stop, and lets each go on.
#pragma once

#include <unordered_map>

#include "analyzer/ptrace/process.h"
#include "analyzer/ptrace/turns.h"

namespace readshim::outside {

// Starts tracing a process and all that it will start. False, with errno, if the kernel refuses.
bool seize(pid_t process);

class Follower {
 public:
  Follower(TraceSettings settings, bool evicts) : settings_(std::move(settings)), systems_(evicts) {}

  // Returns when the last traced process has ended. The trace begins with the command's first exec.
  void follow(pid_t command);

 private:
  struct Thread {
    std::shared_ptr<Process> process = {};  // null before that exec
    AtReturn at_return = {};
  };

  // `work` handles a stop of the thread `id`, or of none if that is 0. If it throws, the program still goes
  // on.
  template <class Work>
  void whatever_happens(pid_t id, Work work);
  void on_status(pid_t id, int status);
  void on_call(pid_t id, Thread& thread);
  void start_call(Thread& thread, Syscall call);
  void on_return(pid_t id, Thread& thread);
  void on_exec(pid_t id);
  void on_end(pid_t id);
  // Takes in a new thread or process, unless it is known or has already gone.
  void adopt(pid_t id, const std::shared_ptr<Process>& maker, bool is_vfork);
  std::shared_ptr<Process> process_of(pid_t id) const;
  std::shared_ptr<Process> start_image(pid_t pid, pid_t parent, abi::Origin origin, Process* earlier);
  void end_call(pid_t id, Thread& thread);
  void catch_up();

  TraceSettings settings_;
  FileSystems systems_;
  std::unordered_map<pid_t, Thread> threads_;
  Turns turns_;
  uint64_t caught_up_ns_ = 0;
};

}  // namespace readshim::outside
