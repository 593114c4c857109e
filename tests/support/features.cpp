#include "tests/support/features.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/io_uring.h>
#include <linux/magic.h>
#include <linux/mount.h>  // an older <sys/mount.h> clashes with it, and io_uring.h includes it
#include <linux/perf_event.h>
#include <linux/seccomp.h>
#include <linux/userfaultfd.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstdint>
#include <stdexcept>

namespace {

// In a child, since a seccomp filter may kill whoever tries.
template <class Probe>
bool passes(Probe probe) {
  const pid_t child = fork();
  if (child < 0) throw std::runtime_error("cannot fork for a probe");
  if (child == 0) {
    const rlimit no_core{0, 0};
    setrlimit(RLIMIT_CORE, &no_core);
    _exit(probe() ? 0 : 1);
  }
  int status = 0;
  return waitpid(child, &status, 0) == child && status == 0;
}

uint32_t file_system_of(const char* path) {
  struct statfs system {};
  statfs(path, &system);
  return static_cast<uint32_t>(system.f_type);
}

struct statx status_of(int fd, unsigned wanted) {
  struct statx status {};
  statx(fd, "", AT_EMPTY_PATH, wanted, &status);
  return status;
}

// The file system is one on which docs/limits.md promises `direct`, and a direct read reaches the device.
bool direct_io() {
  constexpr uint32_t kZfs = 0x2fc12fc1;
  constexpr unsigned kAlignment = 0x2000;  // STATX_DIOALIGN
  constexpr ssize_t kSize = 64 << 10;
  alignas(4096) static char block[kSize];
  std::ranges::fill(block, 1);
  const int fd = open(".", O_TMPFILE | O_RDWR | O_DIRECT, 0600);
  const uint32_t type = file_system_of(".");
  const bool is_promised = type == EXT4_SUPER_MAGIC || type == XFS_SUPER_MAGIC || type == BTRFS_SUPER_MAGIC ||
                           type == OVERLAYFS_SUPER_MAGIC ||
                           (type == kZfs && (status_of(fd, kAlignment).stx_mask & kAlignment) != 0);
  if (!is_promised || write(fd, block, kSize) != kSize || pread(fd, block, kSize, 0) != kSize) return false;
  rusage before{};
  rusage after{};
  getrusage(RUSAGE_SELF, &before);
  if (pread(fd, block, kSize, 0) != kSize) return false;
  getrusage(RUSAGE_SELF, &after);
  const bool kernel_counts = access("/proc/self/io", R_OK) == 0;
  return after.ru_inblock > before.ru_inblock || !kernel_counts;
}

// Other processors need nothing of the kernel, since their code is scanned.
bool inline_calls() {
#ifdef __x86_64__
  constexpr int kSyscallUserDispatch = 59;
  static char lets_calls_through = 0;
  return prctl(kSyscallUserDispatch, 1L, 0L, 0L, &lets_calls_through) == 0;
#else
  return true;
#endif
}

bool asynchronous_userfaultfd() {
  constexpr int kUserModeOnly = 1;
  uffdio_api api{UFFD_API, 1U << 15, 0};  // UFFD_FEATURE_WP_ASYNC
  return ioctl(static_cast<int>(syscall(SYS_userfaultfd, kUserModeOnly)), UFFDIO_API, &api) == 0;
}

// Without userfaultfd, pages are counted by evicting them and asking mincore.
bool exact_counting() {
  unsigned char resident = 0;
  return passes(asynchronous_userfaultfd) || mincore(nullptr, 0, &resident) == 0;
}

bool residency() {
  constexpr long kCachestat = 451;
  uint64_t range[2] = {};
  uint64_t counts[5] = {};
  return syscall(kCachestat, memfd_create("empty", 0), range, counts, 0) == 0;
}

bool ring_with(uint32_t flags, uint32_t features) {
  io_uring_params layout{};
  layout.flags = flags;
  return syscall(SYS_io_uring_setup, 1, &layout) >= 0 && (layout.features & features) == features;
}
bool ring_of_linux_5_17() { return ring_with(0, 1U << 11); }            // IORING_FEAT_CQE_SKIP
bool ring_of_linux_6_1() { return ring_with(1U << 12 | 1U << 13, 0); }  // SINGLE_ISSUER, DEFER_TASKRUN

bool linux_aio() {
  unsigned long context = 0;
  return syscall(SYS_io_setup, 1, &context) == 0;
}

// A user's rings count against ulimit -l, of which readshim takes a quarter at most.
bool fault_events() {
  const long page = sysconf(_SC_PAGESIZE);
  const long ring = page + std::max(page, 32L << 10);
  rlimit locked{};
  getrlimit(RLIMIT_MEMLOCK, &locked);
  if (geteuid() != 0 && locked.rlim_cur / 4 < static_cast<rlim_t>(ring * sysconf(_SC_NPROCESSORS_CONF)))
    return false;
  perf_event_attr faults{};
  faults.size = sizeof faults;
  faults.type = PERF_TYPE_SOFTWARE;
  faults.config = PERF_COUNT_SW_PAGE_FAULTS;
  faults.sample_period = 1;
  faults.exclude_kernel = faults.exclude_hv = 1;
  const auto fd = static_cast<int>(syscall(SYS_perf_event_open, &faults, 0, -1, -1, 0));
  return mmap(nullptr, ring, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0) != MAP_FAILED;
}

bool libunwind() {
  return dlsym(RTLD_DEFAULT, "_dl_find_object") != nullptr && dlopen("libunwind.so.8", RTLD_LAZY) != nullptr;
}

// A child can be seized and read, and a seccomp filter installed.
bool tracing() {
  const pid_t child = fork();
  if (child == 0) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    sleep(60);
    _exit(0);
  }
  if (child < 0) return false;
  char byte = 0;
  const iovec place{&byte, 1};
  const bool can_trace = ptrace(PTRACE_SEIZE, child, nullptr, nullptr) == 0 &&
                         process_vm_readv(child, &place, 1, &place, 1, 0) == 1;
  kill(child, SIGKILL);
  waitpid(child, nullptr, 0);
  sock_filter allow = BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW);
  const sock_fprog filter{1, &allow};
  return can_trace && prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
         syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, &filter) == 0;
}

bool tracepoints() {
  const char* const path = "/sys/kernel/tracing/events/raw_syscalls/sys_enter/id";
  if (access(path, R_OK) != 0 && unshare(CLONE_NEWNS) == 0 &&
      syscall(SYS_mount, nullptr, "/", nullptr, MS_REC | MS_PRIVATE, nullptr) == 0)
    syscall(SYS_mount, "tracefs", "/sys/kernel/tracing", "tracefs", MS_RDONLY, nullptr);
  std::array<char, 32> id{};
  perf_event_attr calls{};
  calls.size = sizeof calls;
  calls.type = PERF_TYPE_TRACEPOINT;
  calls.sample_period = 1;
  calls.sample_type = PERF_SAMPLE_RAW;
  if (read(open(path, O_RDONLY), id.data(), id.size() - 1) <= 0) return false;
  calls.config = std::stoull(id.data());
  return syscall(SYS_perf_event_open, &calls, 0, -1, -1, 0) >= 0;
}

}  // namespace

const std::vector<Feature>& all_features() {
  static const std::vector<Feature> kFeatures{
      {"direct I/O", "direct I/O yes", direct_io},
      {"inline calls", "inline calls yes", inline_calls},
      {"exact counting", "exact counting yes", exact_counting},
      {"asynchronous userfaultfd", "exact counting yes:", asynchronous_userfaultfd},
      {"residency", "residency yes", residency},
      {"io_uring", "io_uring yes", ring_of_linux_5_17},
      {"depth by ring", "depth by ring yes", ring_of_linux_6_1},
      {"depth by AIO", "depth by AIO yes", linux_aio},
      {"first touches", "first touches yes", fault_events},
      {"call sites", "call sites yes", libunwind},
      {"tracepoints", "tracepoints yes", tracepoints},
      {"ptrace", "ptrace yes", tracing},
  };
  return kFeatures;
}

bool has_feature(const std::string& name, const std::string& folder) {
  const auto feature = std::ranges::find(all_features(), name, &Feature::name);
  if (feature == all_features().end()) throw std::runtime_error("the tests have no probe for " + name);
  return passes([&] { return chdir(folder.c_str()) == 0 && feature->probe(); });
}

// An overlay passes on which attributes the file system below it has. Only XFS has none for compression.
bool may_be_on_xfs(const std::string& file) {
  const uint32_t type = file_system_of(file.c_str());
  if (type != OVERLAYFS_SUPER_MAGIC) return type == XFS_SUPER_MAGIC;
  struct statx status {};
  statx(AT_FDCWD, file.c_str(), 0, STATX_TYPE, &status);
  return (status.stx_attributes_mask & STATX_ATTR_COMPRESSED) == 0;
}
