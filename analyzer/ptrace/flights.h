// The requests that are in flight in one ring or AIO context, so that a completion finds its read.
#pragma once

#include <optional>
#include <unordered_map>

#include "analyzer/ptrace/call_log.h"
#include "analyzer/ptrace/file_names.h"
#include "analyzer/ptrace/tracee.h"

namespace readshim::outside {

// A file that requests can name.
struct Target {
  FileNames::Name file = {};  // null for a pipe or a socket
  bool is_direct = false;
  int fd = -1;  // that led to it, and may have been closed since
};

// Nothing if the descriptor cannot be looked at.
std::optional<Target> find_target(FileNames& names, Descriptor descriptor);

// The file position that some reads in flight share.
struct Position {
  Descriptor descriptor;
  int64_t expected = 0;  // if nothing has moved it but those of them that have ended
};

// A read that waits for its result. Processes may share a ring, so each read names the log that it is in.
struct QueuedRead {
  CallLog* log = nullptr;  // null stands for no read
  CallLog::Ticket ticket = 0;
  std::shared_ptr<Position> position = {};  // null if it has an offset of its own

  explicit operator bool() const { return log != nullptr; }
};

// Logs a read of the target, whose result is assumed to be all that the file has there.
QueuedRead submit_read(CallLog& log, const Target& target, abi::Call call);

class Flights {
 public:
  // `key` is what its completion will bear. Requests that are not reads count too: if two in flight have the
  // same key, there is no telling their results apart.
  void begin(uint64_t key, QueuedRead read);
  // Returns the read that had this key, if that is certain.
  QueuedRead end(uint64_t key);
  // The log is about to go.
  void abandon(const CallLog& log);
  // After completions were missed.
  void forget_all() { by_key_.clear(); }
  bool empty() const { return by_key_.empty(); }

 private:
  struct Flight {
    uint64_t count = 0;
    QueuedRead read = {};
  };

  std::unordered_map<uint64_t, Flight> by_key_;
};

}  // namespace readshim::outside
