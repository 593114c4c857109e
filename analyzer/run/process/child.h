// One command and every process that it starts: running them, measuring them and ending them.
#pragma once

#include <sys/types.h>

#include <cmath>
#include <functional>
#include <string>
#include <vector>

#include "analyzer/base/error.h"
#include "analyzer/run/memory/control_group.h"
#include "analyzer/run/process/capture.h"
#include "analyzer/run/process/keeper.h"
#include "analyzer/run/process/terminal_loan.h"

namespace readshim {

struct Launch {
  std::string program;  // from find_program()
  std::vector<std::string> command;
  std::vector<std::string> environment;
  std::optional<User> user = {};
  const ControlGroup* group = nullptr;
  // Is given the keeper's pid, while that has no child yet.
  std::function<void(pid_t)> before_start = {};
  // Runs in the command's own process, before that changes its user. False, with errno, fails the start.
  std::function<bool()> before_exec = {};

  // The rest counts only under a gate that does not forward.
  enum class Output : uint8_t {
    captured,  // through pipes, which block the command unless the Child is waited on
    spooled,   // both streams go to a nameless file, whose end becomes Outcome::err
    shared,    // our own streams
  };
  Output output = Output::captured;
  std::string input = "/dev/null";  // empty for our own
  uint64_t input_offset = 0;
  double timeout_seconds = INFINITY;
  // What it starts in the background may outlive it, and readshim too. A pipe would kill such a process once
  // we closed our end, so its stdout is discarded and its stderr is spooled.
  bool may_leave_processes = false;
};

struct Outcome {
  pid_t pid = 0;
  uint64_t start_realtime_ns = 0;
  Usage usage;  // the command's wall time and status; the rest is of all its descendants
  Capture out;
  Capture err;
  bool timed_out = false;
  double timeout_seconds = INFINITY;
  bool used_terminal = false;
  std::vector<std::string> left_behind;  // the names of the processes that outlived the command
  bool lives_on = false;                 // they were left running
  std::optional<DiskMeter> disks;        // since its start

  // `subject`, "exited with 1", and the end of its stderr. Nothing if it succeeded.
  Failure failure(const std::string& subject = "") const;
};

class Child {
 public:
  enum class Until : uint8_t { command_ends, all_end };

  // Starts the command. Throws Error, or Interrupted if a signal is already queued.
  Child(Launch launch, const SignalGate& gate);
  // Stops whatever still runs, unless the gate forwards or the launch may leave processes.
  ~Child();
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;

  // Collects output for at most `seconds`, which may be 0, and returns whether `until` has come. A signal to
  // readshim throws Interrupted, or under a gate that forwards is passed on after a call of `before_signal`.
  bool wait(Until until, double seconds, const std::function<void()>& before_signal = {});
  // Sends SIGTERM to the command and every descendant, and SIGKILL to those that are left after the grace.
  void stop(double grace_seconds = 3);

  void signal_all(int signal) const;

  pid_t pid() const { return outcome_.pid; }
  uint64_t start_realtime_ns() const { return outcome_.start_realtime_ns; }
  // Of the command itself, once a wait has seen it end.
  std::optional<int> exit_status() const {
    return command_ended_ ? std::optional(outcome_.usage.exit_status) : std::nullopt;
  }
  std::vector<uint32_t> running_pids() const;
  // The names of the processes that run now.
  std::vector<std::string> running() const;
  // So far, of those that have ended and those that still run.
  Usage usage() const;
  // Call it last.
  Outcome take_outcome();

 private:
  bool has_come(Until until) const { return until == Until::all_end ? all_ended_ : command_ended_; }
  // One poll of the keeper, the output and, if asked, the gate. Returns whether anything was there.
  bool pump(double seconds, bool with_gate);
  void read_event();
  std::array<File, 3> open_streams();
  void lend_terminal_if_wanted();

  Launch launch_;
  const SignalGate& signals_;
  pid_t keeper_ = 0;
  ReapedUsage reaped_;
  File events_;
  std::array<File, 2> output_;
  File error_file_;
  std::optional<TerminalLoan> terminal_;
  Outcome outcome_;
  uint64_t start_monotonic_ns_ = 0;
  int start_error_ = 0;
  int stopped_by_ = 0;
  bool command_ended_ = false;
  bool all_ended_ = false;
};

bool has_shell();
// `sh -c COMMAND`, with no shim. An image may have no shell, and then a command of plain words is run as it
// is. Throws Error.
Launch shell_launch(const std::string& command);

// The file that a shell would run. Throws Error with status 127 or 126.
std::string find_program(const std::string& name);

// Runs the command to its end or its timeout, and then ends what it left behind unless that may live on.
// Calls watch(pid) about every watch_seconds(), unless that would take over 5% of the time, and before
// passing on a signal.
Outcome run_child(
    const Launch& launch, const SignalGate& gate, const std::function<void(pid_t)>& watch = {},
    const std::function<double()>& watch_seconds = [] { return 1.0; });

}  // namespace readshim
