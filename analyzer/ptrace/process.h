// A traced process from one exec or fork to the next, and its trace file.
#pragma once

#include <set>

#include "analyzer/ptrace/aio.h"
#include "analyzer/ptrace/mapping_table.h"
#include "analyzer/ptrace/rings.h"

namespace readshim::outside {

class Process {
 public:
  Process(const TraceSettings& settings, FileSystems& systems, pid_t pid, pid_t parent, abi::Origin origin);
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;

  // Call one of these after the constructor: start_program() after an exec, where `before` is the image that
  // this one replaces, and start_as_child() after a fork.
  void start_program(const Process* before);
  void start_as_child(const Process& parent, bool with_mappings);

  void add_thread(pid_t thread) { running_.insert(thread); }
  // The thread has stopped on its way out, and still has its memory. A `signal` other than 0 is killing them
  // all.
  void thread_is_ending(pid_t thread, int signal);
  void thread_has_ended(pid_t thread);

  // Before exec or exit, after which the pages and the counters are gone.
  void take_last_look(pid_t thread);
  void exec_failed();
  void end(abi::Ending ending);

  // About once a second, so that a process that has fallen quiet has its last reads in the trace.
  void catch_up();

  pid_t pid() const { return pid_; }
  bool has_other_threads() const { return running_.size() > 1; }
  bool is_in_loader(uint64_t address) const { return address >= loader_.begin && address < loader_.end; }
  void note_descriptor(int fd);
  // These two are for a thread that is stopped. If we are not allowed to look into it, the trace gets a gap.
  void note_if_hidden(pid_t thread);
  std::optional<Inode> inode_of(Descriptor descriptor);

  TraceWriter trace;
  CallLog log;
  FileNames names;
  MappingTable mappings;
  AioContexts contexts;
  Rings rings;
  bool future_is_locked = false;  // by mlockall, so that new mappings are prefaulted

 private:
  abi::Usage usage(pid_t thread) const;
  void collect_results(pid_t thread);

  pid_t pid_;
  std::string command_;
  Range loader_ = {};
  std::set<pid_t> running_;
  uint64_t ended_threads_device_bytes_ = 0;
  bool had_last_look_ = false;
};

}  // namespace readshim::outside
