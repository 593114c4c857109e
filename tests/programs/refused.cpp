// refused WHAT COMMAND...: runs a command under a kernel that refuses something. Exits 77 if it cannot.
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>

#include <cstddef>
#include <iterator>
#include <string_view>

#include "shim/abi/kernel.h"
#include "tests/programs/observe.h"

// An argument has any of these bits; or, with BPF_JEQ, exactly these.
struct Condition {
  unsigned argument;
  unsigned bits;
  unsigned test = BPF_JSET;

  sock_filter load() const {
    return BPF_STMT(BPF_LD | BPF_W | BPF_ABS,
                    static_cast<unsigned>(offsetof(seccomp_data, args)) + 8 * argument);
  }
  sock_filter or_skip(uint8_t steps) const { return BPF_JUMP(BPF_JMP | test | BPF_K, bits, 0, steps); }
};

// An error of 0 kills.
static void refuse(unsigned number, unsigned error, Condition first, Condition second = {0, 0, BPF_JGE}) {
  sock_filter steps[] = {
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, number, 0, 5),
      first.load(),
      first.or_skip(3),
      second.load(),
      second.or_skip(1),
      BPF_STMT(BPF_RET | BPF_K, error != 0 ? SECCOMP_RET_ERRNO | error : SECCOMP_RET_KILL_PROCESS),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
  };
  const sock_fprog filter{std::size(steps), steps};
  if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 || prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) != 0)
    _exit(77);
}

int main(int argc, char** argv) {
  const std::string_view what = argc > 2 ? argv[1] : "";
  constexpr Condition kOnShimsDescriptor{0, 512};
  if (what == "mmap")
    refuse(SYS_mmap, ENODEV, {2, PROT_READ, BPF_JEQ}, {3, MAP_SHARED});  // as a view is mapped
  if (what == "direct-open") refuse(SYS_openat, EINVAL, {2, O_DIRECT});
  if (what == "direct-read") refuse(SYS_pread64, EINVAL, kOnShimsDescriptor);
  if (what == "under-16k") {
    for (const unsigned argument : {1, 2, 3})
      refuse(SYS_pread64, EINVAL, kOnShimsDescriptor, {argument, 0x3fff});
  }
  if (what == "userfaultfd") refuse(SYS_userfaultfd, ENOSYS, {0, ~0U});
  if (what == "pagemap-scan") refuse(SYS_ioctl, ENOTTY, {1, 0xc0606610, BPF_JEQ});
  if (what == "dontcache") refuse(SYS_preadv2, EOPNOTSUPP, {5, 0x80});
  if (what == "io_uring" || what == "asynchronous") refuse(SYS_io_uring_setup, EPERM, {0, ~0U});
  if (what == "asynchronous") refuse(SYS_io_setup, ENOSYS, {0, 0, BPF_JGE});
  if (what == "dispatch") refuse(SYS_prctl, EINVAL, {0, readshim::abi::kDispatchOption, BPF_JEQ});
  if (what == "perf") refuse(SYS_perf_event_open, EACCES, {0, 0, BPF_JGE});
  if (what == "handles") refuse(SYS_name_to_handle_at, EINVAL, {4, ~0U});
  // What the default filters of docker and podman refuse, of the calls that readshim makes.
  if (what == "container") {
    constexpr int kCachestat = 451;
    refuse(kCachestat, ENOSYS, {0, 0, BPF_JGE});
    for (const int number : {SYS_io_uring_setup, SYS_io_uring_enter, SYS_io_uring_register, SYS_userfaultfd,
                             SYS_perf_event_open, SYS_name_to_handle_at})
      refuse(number, EPERM, {0, 0, BPF_JGE});
  }
  if (what == "fatal") {
    constexpr int kCachestat = 451;
    for (const int number : {kCachestat, SYS_mincore, SYS_userfaultfd, SYS_io_uring_setup, SYS_io_setup,
                             SYS_name_to_handle_at, SYS_perf_event_open})
      refuse(number, 0, {0, 0, BPF_JGE});
  }
  execvp(argv[2], argv + 2);
  return 127;
}
