#include "analyzer/run/process/memory_watch.h"

#include <fmt/format.h>
#include <linux/kcmp.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>

#include "analyzer/base/file.h"
#include "analyzer/base/optional_calls.h"
#include "analyzer/base/progress.h"
#include "analyzer/base/text.h"
#include "analyzer/base/units.h"
#include "analyzer/run/process/descendants.h"
#include "shim/abi/trace_format.h"

namespace readshim {
namespace {

// Until exec, a new process has the memory of readshim, or after vfork that of its parent. Without kcmp, one
// whose memory has the very sizes of its parent's is taken to share it.
bool has_own_memory(const Descendant& process, bool may_compare) {
  if (process.is_zombie || process.name + "\n" == read_text("/proc/self/comm")) return false;
  const long order = may_compare ? syscall(SYS_kcmp, process.pid, process.parent, KCMP_VM, 0, 0) : -1;
  if (order >= 0) return order != 0;
  const auto sizes = [](pid_t pid) { return read_text(proc_path(pid, "statm")); };
  return sizes(process.pid) != sizes(process.parent);
}

bool add_memory(pid_t pid, TreeMemory& sum) {
  const std::string smaps = read_text(proc_path(pid, "smaps"), 256 << 20).value_or("");
  bool is_trace = false;
  uint64_t resident = 0;
  uint64_t all_resident = 0;
  uint64_t share = 0;
  bool has_any = false;
  for (const std::string& line : split(smaps, '\n')) {
    const auto bytes = [&] { return std::strtoull(&line[line.find(':') + 1], nullptr, 10) * units::kKiB; };
    // The heading of a mapping starts with its address, in lower case.
    if (std::isupper(static_cast<unsigned char>(line[0])) == 0) is_trace = line.ends_with(abi::kTraceSuffix);
    if (line.starts_with("Rss:")) all_resident += resident = bytes();
    if (line.starts_with("Pss:")) share = bytes();
    if (!line.starts_with("Anonymous:") || is_trace) continue;
    const auto own = static_cast<uint64_t>(static_cast<double>(share) * units::ratio(bytes(), resident));
    sum.private_bytes += own;
    sum.shared_bytes += excess(share, own);
    has_any = true;
  }
  sum.largest_process_bytes = std::max(sum.largest_process_bytes, all_resident);
  return has_any;
}

std::optional<TreeMemory> watch(pid_t ancestor, bool may_compare, const std::future<void>& finished) {
  constexpr double kShortestSeconds = 0.005;
  constexpr double kRestForWork = 10;
  const Stopwatch running;
  std::optional<TreeMemory> peaks;
  for (double rest = kShortestSeconds;
       finished.wait_for(std::chrono::duration<double>(rest)) == std::future_status::timeout;) {
    const Stopwatch cost;
    TreeMemory sum;
    bool has_any = false;
    for (const Descendant& process : descendants_of(ancestor))
      has_any = (has_own_memory(process, may_compare) && add_memory(process.pid, sum)) || has_any;
    const TreeMemory before = peaks.value_or(TreeMemory{});
    if (has_any)
      peaks = {std::max(before.private_bytes, sum.private_bytes),
               std::max(before.shared_bytes, sum.shared_bytes),
               std::max(before.largest_process_bytes, sum.largest_process_bytes)};
    rest = std::max(kShortestSeconds, std::min(kRestForWork * cost.seconds(), running.seconds() / 5));
  }
  return peaks;
}

}  // namespace

MemoryWatch::MemoryWatch(pid_t ancestor) {
  static const bool kMayCompare = may_call(std::vector<long>{SYS_kcmp});
  peaks_ = std::async(std::launch::async, [ancestor, finished = finished_.get_future()] {
    return watch(ancestor, kMayCompare, finished);
  });
}

std::optional<TreeMemory> MemoryWatch::finish(uint64_t peak_bytes) {
  finished_.set_value();
  const std::optional<TreeMemory> peaks = peaks_.get();
  const bool missed_peak = peaks && peaks->largest_process_bytes + 4 * units::kMiB < peak_bytes / 2;
  return missed_peak ? std::nullopt : peaks;
}

}  // namespace readshim
