// What each system call that stops means for the trace. The filter has the same list.
#pragma once

#include "analyzer/ptrace/process.h"

namespace readshim::outside {

struct Handling {
  AtReturn at_return = {};
  // The call reads a regular file at its descriptor's position. See Turns.
  bool holds_position = false;
};

Handling handle(Process& process, const Syscall& call);

// Whether it is a plain read at the position of its first argument, whatever that leads to.
bool reads_at_position(const Syscall& call);

// file_calls.cpp
Handling on_read(Process& process, const Syscall& call, abi::Op op);
AtReturn on_kernel_copy(Process& process, const Syscall& call, abi::Op op);
AtReturn on_open(Process& process, const Syscall& call);
AtReturn on_close(Process& process, const Syscall& call);
AtReturn on_file_hint(Process& process, const Syscall& call, abi::Op op);

// memory_calls.cpp
AtReturn on_mmap(Process& process, const Syscall& call);
AtReturn on_munmap(Process& process, const Syscall& call);
AtReturn on_mremap(Process& process, const Syscall& call);
AtReturn on_madvise(Process& process, const Syscall& call);
// mprotect and others that keep the pages of a range, but may split a mapping at its ends.
AtReturn on_split(Process& process, const Syscall& call);
AtReturn on_mlock(Process& process, const Syscall& call);
AtReturn on_mlockall(Process& process, const Syscall& call);
AtReturn on_ftruncate(Process& process, const Syscall& call);  // also fallocate

}  // namespace readshim::outside
