// One image's io_urings, and the system calls that make, change and name them.
#pragma once

#include "analyzer/ptrace/ring.h"

namespace readshim::outside {

class Rings {
 public:
  Rings(TraceWriter& trace, CallLog& log, FileNames& names) : trace_(trace), log_(log), names_(names) {}

  AtReturn setup(const Syscall& call);
  AtReturn enter(const Syscall& call);
  AtReturn change(const Syscall& call);  // io_uring_register
  // Empty unless the call maps a ring.
  AtReturn map(const Syscall& call, const Inode& inode);
  void unmap(pid_t thread, Range range);
  void close(int fd);

  void collect_results(pid_t thread);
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
  void drop_unused();

  TraceWriter& trace_;
  CallLog& log_;
  FileNames& names_;
  std::vector<Known> rings_;
  // Each thread has a table of its own.
  std::map<std::pair<pid_t, uint32_t>, std::shared_ptr<Ring>> registered_;
};

}  // namespace readshim::outside
