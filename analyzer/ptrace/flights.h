// The requests that are in flight in one ring or AIO context, so that a completion finds its read.
#pragma once

#include <deque>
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

// Logs a read of the target, whose result is assumed to be all that the file has there. `depth` counts
// it and the reads that are outstanding beside it.
QueuedRead submit_read(CallLog& log, const Target& target, abi::Call call, uint64_t depth);

class Flights {
 public:
  // `key` is what its completion will bear. Requests that are not reads count too: if two in flight have the
  // same key, there is no telling their results apart.
  void begin(uint64_t key, QueuedRead read);
  // Returns the read that had this key, if that is certain.
  QueuedRead end(uint64_t key);
  // The kernel did not take the request, so it has no completion.
  void withdraw(uint64_t key);
  // The program has yet to take this many of the latest completions.
  void note_untaken(uint64_t count);
  // The reads that the program has submitted, and whose completions it has not taken. Tracing slows the
  // program and not the device, so those that have yet to end would be far fewer than in a real run.
  uint64_t outstanding_reads() const { return outstanding_reads_; }
  // The log is about to go.
  void abandon(const CallLog& log);
  // After completions were missed.
  void forget_all() { *this = {}; }
  bool empty() const { return by_key_.empty(); }

 private:
  struct Flight {
    uint64_t count = 0;
    uint64_t reads = 0;  // among those
    QueuedRead read = {};
  };

  std::unordered_map<uint64_t, Flight> by_key_;
  std::deque<bool> untaken_;  // whether each of the latest completions is a read's, the oldest first
  uint64_t outstanding_reads_ = 0;
};

}  // namespace readshim::outside
