// One io_uring, as one process has it: its two queues, and its table of registered files.
//
// Requests are read from the submission queue while io_uring_enter is stopped on its way in. The queue's head
// shows afterwards whether the kernel took any other, which is a gap. Results stay in the completion queue
// after the program has taken them, so they are picked up at the next stop.
#pragma once

#include <linux/io_uring.h>

#include "analyzer/ptrace/flights.h"
#include "analyzer/ptrace/mapping_table.h"
#include "analyzer/ptrace/ring_memory.h"

namespace readshim::outside {

class Ring : public std::enable_shared_from_this<Ring> {
 public:
  // `layout` is as io_uring_setup filled it in.
  Ring(TraceWriter& trace, CallLog& log, FileNames& names, const io_uring_params& layout);
  // The same ring in a child of fork.
  Ring(TraceWriter& trace, CallLog& log, FileNames& names, const Ring& parents);
  Ring(const Ring&) = delete;
  Ring& operator=(const Ring&) = delete;
  ~Ring() { shared_->flights.abandon(log_); }

  // The program has mapped the part of the ring at this offset of its descriptor.
  void add_memory(uint64_t offset, RingMemory memory);
  // It is about to unmap these addresses.
  void remove_memory(pid_t thread, Range range);
  void set_stays_in_parent(Range range, bool stays);
  bool has_memory() const { return submissions_ || completions_ || requests_; }
  // Its queues have changed in a way that we do not follow.
  void lose_track() { shared_->is_understood = false; }

  AtReturn enter(const Syscall& call);
  // Takes in what the kernel has done since the last look.
  void catch_up(pid_t thread);
  // Whether a read at a file position is in flight.
  bool awaits_a_position() const { return !positions_.empty(); }

  // From the slot `first` on, the table has the descriptors in the array at `address`.
  void register_files(pid_t thread, uint32_t first, uint64_t address, uint32_t count);
  void unregister_files() { shared_->files.clear(); }

 private:
  struct Request;
  using Targets = std::map<int, std::optional<Target>>;  // by descriptor, for one batch of requests
  // What is the same for all processes that have the ring.
  struct Shared {
    bool is_understood = true;
    uint32_t next_request = 0;
    uint32_t next_result = 0;
    Flights flights;
    std::unordered_map<uint32_t, Target> files;  // by slot, with the names of whoever registered them
  };

  // Both queues are in one piece of memory, which a program may map once or twice.
  const RingMemory& submission_queue() const { return submissions_ ? submissions_ : completions_; }
  const RingMemory& completion_queue() const { return completions_ ? completions_ : submissions_; }

  void collect_results(pid_t thread);
  // Returns how many the queue has, or nothing if it cannot be read.
  std::optional<uint32_t> read_requests(const Syscall& call);
  QueuedRead follow(const Syscall& call, const Request& request, Targets& targets);
  // Nothing unless it is a file.
  std::optional<Target> target_of(pid_t thread, int fd, bool is_registered, Targets& targets);
  // Null if no descriptor shows it.
  std::shared_ptr<Position> position_of(pid_t thread, const Target& target);

  TraceWriter& trace_;
  CallLog& log_;
  FileNames& names_;
  io_uring_params layout_;
  std::shared_ptr<Shared> shared_ = std::make_shared<Shared>();
  RingMemory submissions_;
  RingMemory completions_;
  RingMemory requests_;
  bool has_submitted_ = false;
  std::map<int, std::weak_ptr<Position>> positions_;  // by descriptor, while reads at them are in flight
};

}  // namespace readshim::outside
