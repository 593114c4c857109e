#include "analyzer/base/machine.h"

#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <climits>
#include <filesystem>

#include "analyzer/base/file.h"
#include "analyzer/base/text.h"
#include "shim/abi/kernel.h"

namespace readshim {
namespace {

namespace fs = std::filesystem;

uint64_t now(clockid_t clock) {
  timespec time{};
  clock_gettime(clock, &time);
  return in_ns(time);
}

utsname system_names() {
  utsname names{};
  uname(&names);
  return names;
}

}  // namespace

std::string host_name() { return system_names().nodename; }
std::string kernel_release() { return system_names().release; }
uint64_t page_size() { return static_cast<uint64_t>(sysconf(_SC_PAGESIZE)); }

uint64_t realtime_ns() { return now(CLOCK_REALTIME); }
uint64_t monotonic_ns() { return now(CLOCK_MONOTONIC); }

void raise_descriptor_limit() {
  if (rlimit files{}; getrlimit(RLIMIT_NOFILE, &files) == 0) {
    files.rlim_cur = files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &files);
  }
}

uint64_t memory_limit() {
  uint64_t limit = static_cast<uint64_t>(sysconf(_SC_PHYS_PAGES)) * page_size();
  // With cgroup v1, a container sees its own group there.
  limit = std::min(limit, read_number("/sys/fs/cgroup/memory/memory.limit_in_bytes").value_or(limit));
  for (const std::string& line : split(read_text("/proc/self/cgroup").value_or(""), '\n')) {
    if (!line.starts_with("0::/")) continue;
    for (fs::path group = line.substr(3);; group = group.parent_path()) {
      limit = std::min(limit, read_number("/sys/fs/cgroup" + group.string() + "/memory.max").value_or(limit));
      if (group == group.root_path()) break;
    }
  }
  return limit;
}

std::optional<uint64_t> max_map_count() { return read_number("/proc/sys/vm/max_map_count"); }

std::optional<uint64_t> swap_traffic() {
  if (split(read_text("/proc/swaps").value_or(""), '\n').size() == 1) return 0;  // a heading alone: no swap
  const auto in = read_number("/proc/vmstat", "pswpin");
  const auto out = read_number("/proc/vmstat", "pswpout");
  if (!in || !out) return std::nullopt;
  return (*in + *out) * page_size();
}

bool can_guard_inline_calls() {
#ifdef __x86_64__
  // A sysctl can refuse to turn dispatch on, so it is turned on, with every address trusted.
  constexpr int kOff = 0, kOn = 1;
  return prctl(abi::kDispatchOption, kOn, 0, ULONG_MAX, 0) == 0 &&
         prctl(abi::kDispatchOption, kOff, 0, 0, 0) == 0;
#else
  return true;
#endif
}

long system_call(long number, long a, long b, long c, long d, long e) {
  return syscall(number, a, b, c, d, e);
}

}  // namespace readshim
