// One image's io_urings, and the system calls that make, change and name them.
#pragma once

#include "analyzer/ptrace/ring.h"

namespace readshim::outside {

class Rings {
 public:
  Rings(TraceWriter& trace, CallLog& log, FileNames& names) : trace_(trace), log_(log), names_(names) {}

  // In a child of fork. A thread's table of registered rings is not inherited.
  void inherit(const Rings& parents);

  AtReturn setup(const Syscall& call);
  AtReturn enter(const Syscall& call);
  AtReturn change(const Syscall& call);  // io_uring_register
  // Empty unless the call maps a ring.
  AtReturn map(const Syscall& call, const Inode& inode);
  void unmap(pid_t thread, Range range);
  void set_stays_in_parent(Range range, bool stays);
  // The descriptor, which may be a ring's or a file's, is about to be closed.
  void close(Descriptor descriptor);

  void catch_up(pid_t thread);
  void end_thread(pid_t thread);

 private:
  struct Known {
    std::shared_ptr<Ring> ring;
    uint64_t inode_key;
    int fd;  // its first descriptor; -1 once that is closed
  };

  std::shared_ptr<Ring> find(int fd, const Inode& inode) const;
  // The ring that the call's first argument names.
  std::shared_ptr<Ring> find(const Syscall& call, bool is_registered) const;
  void register_rings(const Syscall& call, int64_t count, bool adds);
  void forget_descriptor(int fd);
  void drop_unused();

  TraceWriter& trace_;
  CallLog& log_;
  FileNames& names_;
  std::vector<Known> rings_;
  // Each thread has a table of its own.
  std::map<std::pair<pid_t, uint32_t>, std::shared_ptr<Ring>> registered_;
};

}  // namespace readshim::outside
