// Kernel interfaces that both halves use and that older system headers lack.
#pragma once

#include <linux/io_uring.h>
#include <linux/userfaultfd.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>

#include <algorithm>
#include <array>
#include <cstdint>

namespace readshim::abi {

inline constexpr long kSysCachestat = 451;  // Linux 6.5
struct CachestatRange {
  uint64_t offset, length;  // a length of 0 reaches the end
};
struct Cachestat {
  uint64_t cached, dirty, writeback, evicted, recently_evicted;
};

inline constexpr unsigned kStatxDirectAlignment = 0x2000;  // Linux 6.1
inline constexpr uint64_t kUffdUserModeOnly = 1;
inline constexpr uint64_t kUffdFeatureWpAsync = 1U << 15;  // Linux 6.7
// IORING_FEAT_CQE_SKIP, Linux 5.17: the first feature bit that implies opening into a ring's own table.
inline constexpr uint32_t kUringOpensWithoutNumbers = 1U << 11;
inline constexpr unsigned kUringRegisterRing = 20;  // IORING_REGISTER_RING_FDS, Linux 5.18
inline constexpr unsigned kUringEnterRegistered = 1U << 4;
inline constexpr int kMadvPopulateRead = 22;  // Linux 5.14
inline constexpr int kMadvPopulateWrite = 23;
inline constexpr int kMadvDontneedLocked = 24;  // Linux 5.18
inline constexpr int kMadvCollapse = 25;        // Linux 6.1
inline constexpr int kMadvGuardInstall = 102;   // for files, Linux 6.15
inline constexpr int kDispatchOption = 59;      // PR_SET_SYSCALL_USER_DISPATCH, Linux 5.11
inline constexpr long kSysMseal = 462;          // Linux 6.10

struct PagemapScan {
  uint64_t size, flags, begin, end, walk_end, regions, region_count, max_pages;
  uint64_t inverted, required, any_of, returned;
};
inline constexpr unsigned long kPagemapScan =
    _IOWR('f', 16, PagemapScan);  // Linux 6.7; skips empty page tables

// Which of the present pages to list.
enum class Present : uint8_t {
  all,
  huge,    // those that are mapped as huge pages; or all, if the kernel cannot tell
  copied,  // those that a store to a private mapping has copied from the file
};

// Calls found(begin, end) for each run of present pages between two addresses, and returns whether it saw
// them all. `pagemap` is an open /proc/PID/pagemap; `call` makes a system call and is negative on failure.
template <class Call, class Found>
bool for_each_present_run(int pagemap, uint64_t begin, uint64_t end, uint64_t page, Call call, Found found,
                          Present which = Present::all) {
  struct Region {
    uint64_t begin, end, categories;
  };
  constexpr uint64_t kInUse = 1U << 3 | 1U << 4;                     // PAGE_IS_PRESENT or PAGE_IS_SWAPPED
  const uint64_t inverted = which == Present::copied ? 1U << 2 : 0;  // PAGE_IS_FILE
  const uint64_t required = which == Present::huge ? 1U << 6 : inverted;  // PAGE_IS_HUGE
  while (begin < end) {
    std::array<Region, 32> regions{};
    const auto out = reinterpret_cast<uint64_t>(regions.data());
    PagemapScan scan{sizeof scan,    0, begin,    end,      0,      out,
                     regions.size(), 0, inverted, required, kInUse, kInUse};
    const long count = call(SYS_ioctl, pagemap, kPagemapScan, &scan, 0);
    if (count < 0 || scan.walk_end <= begin) break;
    for (long i = 0; i < count; ++i) found(regions[i].begin, regions[i].end);
    begin = scan.walk_end;
  }
  // Without the ioctl the cost follows the size of the range, so a vast one is left uncounted.
  if (begin < end && (end - begin) / page > uint64_t{1} << 24) return false;
  while (begin < end) {
    std::array<uint64_t, 128> entries{};
    const uint64_t wanted = std::min<uint64_t>(entries.size(), (end - begin) / page);
    const long bytes = call(SYS_pread64, pagemap, entries.data(), wanted * 8, begin / page * 8);
    if (bytes < 8) return false;
    for (long i = 0; i < bytes / 8; ++i, begin += page) {
      const bool is_of_file = (entries[i] >> 61 & 1) != 0;
      if (entries[i] >> 62 != 0 && !(is_of_file && which == Present::copied)) found(begin, begin + page);
    }
  }
  return true;
}

// Returns a ring that never interrupts its thread to finish a request, or a negative number.
template <class Call>
int open_quiet_ring(io_uring_params& layout, uint32_t completions, Call call) {
  constexpr uint32_t kSingleIssuer = 1U << 12, kDeferTaskRun = 1U << 13;  // Linux 6.1
  layout.flags |= IORING_SETUP_CQSIZE | kSingleIssuer | kDeferTaskRun;
  layout.cq_entries = completions;
  return static_cast<int>(call(SYS_io_uring_setup, 1, &layout, 0, 0));
}

// Returns a userfaultfd for stop_fault_around(), or a negative number.
template <class Call>
int open_fault_watcher(int cloexec, Call call) {
  const auto fd = static_cast<int>(call(SYS_userfaultfd, cloexec | kUffdUserModeOnly, 0, 0, 0));
  uffdio_api api{UFFD_API, kUffdFeatureWpAsync, 0};
  if (fd < 0 || call(SYS_ioctl, fd, UFFDIO_API, &api, 0) == 0) return fd;
  call(SYS_close, fd, 0, 0, 0);
  return -1;
}

}  // namespace readshim::abi
