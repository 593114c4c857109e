// Where being traced would change what a program sees, these put it right. They alone write to a stopped
// thread, and they alone know its registers.
#pragma once

#include "analyzer/ptrace/tracee.h"

namespace readshim::outside {

// With no tracer, a call that the program's own filter hands to one fails with ENOSYS.
void fail_as_if_untraced(pid_t thread);

// A child made with CLONE_UNTRACED would have the filter and no tracer, so its reads would fail.
void keep_child_traced(pid_t thread);

// While an io_uring_enter is stopped, other threads may add requests that we have not read, and a call that
// asks for more than the queue had would take them. So it is made to do what the kernel would have done at
// the moment of our look: take those `waiting` and, since that is fewer than it asked for, not wait for
// results. The function returned puts the program's registers back, and calls `then` unless that is empty.
AtReturn submit_only(const Syscall& call, uint32_t waiting, AtReturn then);

// The kernel drops a signal that is ignored, unless the process is traced. Then the signal wakes a thread,
// and a few calls, such as epoll_wait, fail with EINTR. This makes one of them wait again, if it has no
// timeout: the kernel does not say how much of one is left.
void resume_wait_if_ignored(pid_t thread, int signal);

}  // namespace readshim::outside
