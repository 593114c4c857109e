#include "analyzer/ptrace/filter.h"

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <cstddef>
#include <vector>

#include "shim/abi/kernel.h"

namespace readshim::outside {
namespace {

using Steps = std::vector<sock_filter>;

constexpr sock_filter kStop = BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_TRACE | kFilterMark);
constexpr sock_filter kAllow = BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW);

sock_filter load(size_t offset) { return BPF_STMT(BPF_LD | BPF_W | BPF_ABS, static_cast<uint32_t>(offset)); }
sock_filter load_argument(size_t index) { return load(offsetof(seccomp_data, args) + 8 * index); }
// The last two are numbers of steps to skip.
sock_filter jump(uint16_t test, uint32_t value, uint8_t if_so, uint8_t if_not) {
  return BPF_JUMP(static_cast<uint16_t>(BPF_JMP | test | BPF_K), value, if_so, if_not);
}

// `verdict` must return on every path.
void when(Steps& steps, uint32_t value, const Steps& verdict) {
  steps.push_back(jump(BPF_JEQ, value, 0, static_cast<uint8_t>(verdict.size())));
  steps.insert(steps.end(), verdict.begin(), verdict.end());
}

// These stop only so that the trace can say that it missed them.
Steps for_foreign_calls() {
  Steps steps{load(offsetof(seccomp_data, nr))};
  // read, readv, pread64 and mmap2, which have the same numbers on i386 and on 32-bit Arm.
  for (const uint32_t number : {3, 145, 180, 192}) when(steps, number, {kStop});
  steps.push_back(kAllow);
  return steps;
}

Steps build_filter() {
  const Steps foreign = for_foreign_calls();
  Steps steps{load(offsetof(seccomp_data, arch)),
              jump(BPF_JEQ, kOwnArchitecture, static_cast<uint8_t>(foreign.size()), 0)};
  steps.insert(steps.end(), foreign.begin(), foreign.end());
  steps.push_back(load(offsetof(seccomp_data, nr)));
  for (const uint32_t number : {SYS_read,      SYS_pread64,    SYS_readv,          SYS_preadv,
                                SYS_preadv2,   SYS_sendfile,   SYS_splice,         SYS_copy_file_range,
                                SYS_openat,    SYS_openat2,    SYS_close,          SYS_fadvise64,
                                SYS_readahead, SYS_ftruncate,  SYS_munmap,         SYS_mremap,
                                SYS_mlock,     SYS_mlock2,     SYS_mlockall,       SYS_munlockall,
                                SYS_io_submit, SYS_io_destroy, SYS_io_uring_setup, SYS_io_uring_register,
                                SYS_execve,    SYS_execveat,   SYS_exit_group,     SYS_clone3})
    when(steps, number, {kStop});
  // These can take pages out of the page tables, if only by splitting a huge page.
  for (const uint32_t number : {SYS_mprotect, SYS_pkey_mprotect, int{abi::kSysMseal}, SYS_munlock, SYS_mbind,
                                SYS_process_madvise, SYS_remap_file_pages, SYS_truncate, SYS_fallocate})
    when(steps, number, {kStop});
#ifdef SYS_open
  when(steps, SYS_open, {kStop});
#endif
  // Anonymous memory matters only where it may replace a file's pages.
  when(steps, SYS_mmap,
       {load_argument(3), jump(BPF_JSET, MAP_FIXED, 1, 0), jump(BPF_JSET, MAP_ANONYMOUS, 1, 0), kStop,
        kAllow});
  // Allocators give MADV_FREE often, and it is only for anonymous memory.
  when(steps, SYS_madvise, {load_argument(2), jump(BPF_JEQ, MADV_FREE, 1, 0), kStop, kAllow});
  // A call that submits nothing only waits.
  when(steps, SYS_io_uring_enter, {load_argument(1), jump(BPF_JEQ, 0, 1, 0), kStop, kAllow});
  when(steps, SYS_clone, {load_argument(0), jump(BPF_JSET, CLONE_UNTRACED, 0, 1), kStop, kAllow});
  steps.push_back(kAllow);
  return steps;
}

}  // namespace

bool install_filter() {
  Steps steps = build_filter();
  const sock_fprog program{static_cast<uint16_t>(steps.size()), steps.data()};
  // Without the flag, kernels before 5.16 take any filter as a wish for slow defences against speculation.
  const auto install = [&] {
    return syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_SPEC_ALLOW, &program) == 0;
  };
  // Root needs no promise to gain no privileges, so its setuid programs go on working.
  return install() || (errno == EACCES && prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 && install());
}

}  // namespace readshim::outside
