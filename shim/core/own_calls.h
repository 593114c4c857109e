// Every system call that the shim makes by itself. scripts/check-structure holds this list against the code.
#pragma once

#include <linux/futex.h>
#include <linux/userfaultfd.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "shim/abi/kernel.h"
#include "shim/base/bpf.h"

namespace readshim::shim {

struct OwnCall {
  enum class Need : uint8_t {
    always,
    for_signals,  // if the shim has a signal handler
    for_copies,   // under preread
    for_code,     // to change a table of libc's that shares its pages with code
    optional,     // the shim copes with its failure
    probed,       // the same, and a new process makes it under a filter only if it is known to be safe
  };
  uint16_t number;
  Need need;
  // Not a pointer, which the loader would have to relocate in every process.
  char name[20];
  // The one argument of which something is known, if any.
  uint8_t index = 0;
  bpf::Bits argument = {};
};

// A call may have several rows, one for each way in which it is made.
#define OWN_CALL(need, name, ...) \
  OwnCall { SYS_##name, OwnCall::Need::need, #name, __VA_ARGS__ }
inline constexpr OwnCall kOwnCalls[] = {
    OWN_CALL(always, pread64),
    OWN_CALL(always, lseek),
    OWN_CALL(always, statx),
    OWN_CALL(always, fstat),
    OWN_CALL(always, fcntl),
    OWN_CALL(always, close),
    OWN_CALL(always, mmap, 2, bpf::without(PROT_EXEC)),
    OWN_CALL(always, munmap),
    OWN_CALL(always, madvise),
    OWN_CALL(always, futex, 1, bpf::exactly(FUTEX_WAIT_PRIVATE)),
    OWN_CALL(always, futex, 1, bpf::exactly(FUTEX_WAKE_PRIVATE)),
    OWN_CALL(always, rt_sigprocmask),
    OWN_CALL(always, getpid),
    OWN_CALL(always, gettid),
    OWN_CALL(always, clock_gettime),
    OWN_CALL(always, prlimit64),

    OWN_CALL(for_signals, rt_sigaction),
    OWN_CALL(for_signals, rt_sigreturn),
    OWN_CALL(for_signals, rt_tgsigqueueinfo),

    OWN_CALL(for_copies, mremap),
    OWN_CALL(for_copies, msync),
    OWN_CALL(for_copies, mprotect, 2, bpf::without(PROT_EXEC)),

    OWN_CALL(for_code, mprotect),

    OWN_CALL(optional, prctl, 0, bpf::exactly(abi::kDispatchOption)),
    OWN_CALL(optional, prctl, 0, bpf::exactly(PR_GET_SECCOMP)),
    OWN_CALL(optional, membarrier),
    OWN_CALL(optional, openat),
    OWN_CALL(optional, read),
    OWN_CALL(optional, readlinkat),
    OWN_CALL(optional, getcwd),
    OWN_CALL(optional, fstatfs),
    OWN_CALL(optional, newfstatat),
    OWN_CALL(optional, faccessat),
    OWN_CALL(optional, fadvise64),
    OWN_CALL(optional, readahead),
    OWN_CALL(optional, preadv2),
    OWN_CALL(optional, fallocate),
    OWN_CALL(optional, ftruncate),
    OWN_CALL(optional, write),
    OWN_CALL(optional, pwrite64),
    OWN_CALL(optional, pwritev),
    OWN_CALL(optional, mkdirat),
    OWN_CALL(optional, close_range),
    OWN_CALL(optional, ioctl, 1, bpf::exactly(abi::kPagemapScan)),
    OWN_CALL(optional, ioctl, 1, bpf::exactly(UFFDIO_API)),
    OWN_CALL(optional, ioctl, 1, bpf::exactly(UFFDIO_REGISTER)),
    OWN_CALL(optional, getsockopt),
    OWN_CALL(optional, getppid),
    OWN_CALL(optional, geteuid),
    OWN_CALL(optional, munlock),
    OWN_CALL(optional, getrusage),
    OWN_CALL(optional, uname),
    OWN_CALL(optional, sysinfo),
    OWN_CALL(optional, nanosleep),
    OWN_CALL(optional, sched_yield),
    OWN_CALL(optional, sigaltstack),
    OWN_CALL(optional, rt_sigqueueinfo),
    OWN_CALL(optional, kill),
    OWN_CALL(optional, shmctl),
    OWN_CALL(optional, shmat),

    OwnCall{abi::kSysCachestat, OwnCall::Need::probed, "cachestat"},
    OWN_CALL(probed, mincore),
    OWN_CALL(probed, userfaultfd),
    OWN_CALL(probed, name_to_handle_at),
    OWN_CALL(probed, io_uring_setup),
    OWN_CALL(probed, io_uring_enter),
    OWN_CALL(probed, io_uring_register),
    OWN_CALL(probed, io_setup),
    OWN_CALL(probed, io_submit),
    OWN_CALL(probed, io_getevents),
    OWN_CALL(probed, memfd_create),
};
#undef OWN_CALL

}  // namespace readshim::shim
