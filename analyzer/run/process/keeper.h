// The process that stands between readshim and a command.
//
//   readshim --- keeper --- command --- its children
//                   `------ any descendant whose parent has ended
//
// The kernel adds a process's CPU time, faults and device bytes to whoever waits for it, and hands an orphan
// to the nearest ancestor that is a "subreaper". The keeper is one and waits for them all. So its totals
// cover a server that detached, and the processes below it are exactly those that this one command started.
#pragma once

#include <sys/resource.h>

#include <array>
#include <atomic>
#include <functional>
#include <string>
#include <vector>

#include "analyzer/base/file.h"
#include "analyzer/run/process/signal_gate.h"
#include "analyzer/run/process/user.h"
#include "analyzer/trace/run_notes.h"

namespace readshim {

// What the keeper writes to its pipe. These are few, so it never waits for a readshim that is busy.
struct KeeperEvent {
  enum class Kind : uint8_t {
    started,       // written by the command itself just before exec, so that fork is not timed
    cannot_start,  // `number` is errno
    stopped,       // the command was stopped by the signal `number`
    ended,         // the command ended with the exit status `number`
    all_ended,     // the last of what it left behind ended
  };
  Kind kind = Kind::started;
  int number = 0;
  pid_t pid = 0;
  bool any_left = true;
  uint64_t monotonic_ns = 0;
  uint64_t realtime_ns = 0;
};

// Its times, faults and device bytes.
Usage usage_of(const rusage& used);

// The usage of all that have ended so far, in memory that the keeper shares with readshim.
class ReapedUsage {
 public:
  ReapedUsage();
  ~ReapedUsage();
  ReapedUsage(const ReapedUsage&) = delete;
  ReapedUsage& operator=(const ReapedUsage&) = delete;

  void set(const Usage& usage) const;
  Usage get() const;

 private:
  // The keeper fills the copy that is not current, so one is whole even if it is killed meanwhile.
  struct Shared {
    std::atomic<uint64_t> version;
    std::array<Usage, 2> copies;
  };
  Shared* shared_;
};

struct KeeperTask {
  const std::string& program;
  const std::vector<std::string>& command;
  const std::vector<std::string>& environment;
  const std::optional<User>& user;
  int group;  // its cgroup.procs, or -1
  const std::function<void(pid_t)>& before_start;
  const std::function<bool()>& before_exec;
  const ReapedUsage& reaped;
  std::array<int, 3> streams;  // become standard input, output and error, unless the gate forwards
  bool ends_with_readshim;     // if readshim is killed, so is everything below the keeper
  bool may_leave_processes;    // but not what the command left behind, once it has ended
};

// Returns the keeper's pid, and sets `events` to the end of its pipe. Throws Error if there can be none.
pid_t start_keeper(const KeeperTask& task, const SignalGate& gate, File& events);

}  // namespace readshim
