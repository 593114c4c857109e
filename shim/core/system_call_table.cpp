#include "shim/core/system_call_table.h"

#include <sys/syscall.h>

#include <algorithm>

#include "shim/abi/kernel.h"
#include "shim/core/arguments.h"

namespace readshim::shim {
namespace {

template <size_t kCount>
bool is_among(long number, const long (&numbers)[kCount]) {
  return std::ranges::find(numbers, number) != std::end(numbers);
}

}  // namespace

unsigned descriptor_arguments(long number) {
  static constexpr long kTakeOneFirst[] = {SYS_write,
                                           SYS_pwrite64,
                                           SYS_writev,
                                           SYS_pwritev,
                                           SYS_pwritev2,
                                           SYS_lseek,
                                           SYS_fcntl,
                                           SYS_flock,
                                           SYS_ioctl,
                                           SYS_fstat,
                                           SYS_fstatfs,
                                           SYS_fsync,
                                           SYS_fdatasync,
                                           SYS_syncfs,
                                           SYS_sync_file_range,
                                           SYS_ftruncate,
                                           SYS_fallocate,
                                           SYS_fadvise64,
                                           SYS_readahead,
                                           SYS_fchmod,
                                           SYS_fchown,
                                           SYS_fgetxattr,
                                           SYS_fsetxattr,
                                           SYS_flistxattr,
                                           SYS_fremovexattr,
                                           SYS_setns,
                                           SYS_vmsplice,
                                           SYS_fchdir,
                                           SYS_getdents64,
                                           SYS_openat,
                                           SYS_openat2,
                                           SYS_newfstatat,
                                           SYS_statx,
                                           SYS_faccessat,
                                           SYS_faccessat2,
                                           SYS_fchmodat,
                                           SYS_fchownat,
                                           SYS_utimensat,
                                           SYS_mkdirat,
                                           SYS_mknodat,
                                           SYS_unlinkat,
                                           SYS_readlinkat,
                                           SYS_name_to_handle_at,
                                           SYS_open_by_handle_at,
                                           SYS_execveat,
                                           SYS_bind,
                                           SYS_listen,
                                           SYS_connect,
                                           SYS_accept,
                                           SYS_accept4,
                                           SYS_shutdown,
                                           SYS_getsockname,
                                           SYS_getpeername,
                                           SYS_getsockopt,
                                           SYS_setsockopt,
                                           SYS_sendto,
                                           SYS_recvfrom,
                                           SYS_sendmsg,
                                           SYS_recvmsg,
                                           SYS_sendmmsg,
                                           SYS_recvmmsg,
                                           SYS_epoll_pwait,
                                           SYS_timerfd_gettime,
                                           SYS_timerfd_settime,
                                           SYS_signalfd4,
                                           SYS_inotify_add_watch,
                                           SYS_inotify_rm_watch,
                                           SYS_io_uring_enter,
                                           SYS_io_uring_register,
                                           SYS_pidfd_send_signal,
                                           SYS_pidfd_getfd};
  switch (number) {
    case SYS_symlinkat:
      return kSecond;
    case SYS_sendfile:
    case SYS_tee:
      return kFirst | kSecond;
    case SYS_splice:
    case SYS_copy_file_range:
    case SYS_linkat:
    case SYS_renameat2:
    case SYS_epoll_ctl:
      return kFirst | kThird;
    case SYS_mmap:
      return kFifth;
    default:
      return is_among(number, kTakeOneFirst) ? kFirst : kNoArgument;
  }
}

bool returns_descriptor(long number) {
  static constexpr long kMakers[] = {
#ifdef SYS_eventfd
      SYS_eventfd,       SYS_epoll_create,   SYS_inotify_init, SYS_signalfd,
#endif
      SYS_socket,        SYS_accept,         SYS_accept4,      SYS_eventfd2,
      SYS_epoll_create1, SYS_timerfd_create, SYS_signalfd4,    SYS_inotify_init1,
      SYS_fanotify_init, SYS_memfd_create,   SYS_mq_open,      SYS_open_by_handle_at,
      SYS_pidfd_open,    SYS_pidfd_getfd,    SYS_fsopen,       SYS_fsmount,
      SYS_fspick,        SYS_open_tree,      SYS_userfaultfd,  SYS_perf_event_open};
  return is_among(number, kMakers);
}

bool may_return_descriptor(long number) {
  constexpr long kLandlockCreateRuleset = 444, kMemfdSecret = 447;
  return is_among(number, {SYS_io_uring_setup, SYS_bpf, kLandlockCreateRuleset, kMemfdSecret});
}

// Go's runtime makes some of these as it starts each thread, and so ends the guard before any of its small
// stacks could be trapped on.
bool can_be_made_in_a_handler(long number, long first_argument) {
  [[maybe_unused]] constexpr long kUretprobe = 335, kUprobe = 336;  // from trampolines of the kernel's own
  static constexpr long kBoundToTheirPlace[] = {
#ifdef SYS_fork
      SYS_fork,           SYS_vfork,  SYS_arch_prctl,   SYS_modify_ldt,     kUretprobe,      kUprobe,
#endif
      SYS_clone,          SYS_clone3, SYS_rt_sigreturn, SYS_rt_sigprocmask, SYS_sigaltstack, SYS_pkey_alloc,
      SYS_restart_syscall};
  constexpr long kNumbersOfOurOwnAbi = 1024;
  return number >= 0 && number < kNumbersOfOurOwnAbi && !is_among(number, kBoundToTheirPlace) &&
         !(number == SYS_prctl && static_cast<int>(first_argument) == abi::kDispatchOption);
}

}  // namespace readshim::shim
