// A process that someone else has started, with its descendants.
#pragma once

#include "analyzer/base/mounts.h"
#include "analyzer/run/process/descendants.h"
#include "analyzer/run/process/user.h"

namespace readshim {

// What can be measured between two moments: a server of ours, or a RunningProcess.
class ProcessFamily {
 public:
  virtual ~ProcessFamily() = default;
  virtual Usage usage() = 0;
  virtual std::vector<uint32_t> running_pids() const = 0;
};

class RunningProcess : public ProcessFamily {
 public:
  // Takes the number as the user typed it. Throws Error unless that is a process which we may look into.
  static pid_t parse(const std::string& pid);
  explicit RunningProcess(pid_t pid);

  pid_t pid() const { return root_.pid; }
  const std::vector<std::string>& command() const { return command_; }
  bool is_alive() const;
  // It and its descendants, without readshim itself. Empty once it has ended.
  std::vector<Descendant> processes() const;
  std::vector<pid_t> threads() const;
  // The first user among them that is neither we nor root.
  std::optional<User> user() const;
  // The first among them to have mounts of its own, or else the process itself; and those mounts.
  pid_t contained_pid() const;
  ForeignMounts mounts() const { return ForeignMounts::of(contained_pid()); }

  // Of their whole lives, with exact CPU time. Once it has ended, as it was last seen.
  Usage usage() override;
  std::vector<uint32_t> running_pids() const override;

 private:
  Descendant root_;
  std::vector<std::string> command_;
  Usage last_usage_;
};

std::vector<pid_t> threads_of(pid_t pid);

}  // namespace readshim
