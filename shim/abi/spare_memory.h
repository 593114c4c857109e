// What a process could still take before the kernel had to swap or kill: the least that the machine and each
// of its control groups has free or in the page cache.
//
// `read` takes the three parts of a path: a root, a group and a name. It returns an object whose view() is
// the text of that file, or empty. `call` makes a system call.
#pragma once

#include <sys/syscall.h>
#include <sys/sysinfo.h>

#include <algorithm>
#include <array>
#include <optional>

#include "shim/abi/words.h"

namespace readshim::abi {
namespace spare {

// The names in one version of control groups.
struct Hierarchy {
  std::string_view mark;  // in a line of /proc/self/cgroup, before the group's path
  std::string_view root;
  std::array<std::string_view, 2> limits;
  std::string_view usage;
  std::array<std::string_view, 2> cache;  // lines of memory.stat
};
inline constexpr std::array<Hierarchy, 2> kHierarchies{{{"0::",
                                                         "/sys/fs/cgroup",
                                                         {"memory.max", "memory.high"},
                                                         "memory.current",
                                                         {"active_file ", "inactive_file "}},
                                                        {":memory:",
                                                         "/sys/fs/cgroup/memory",
                                                         {"memory.limit_in_bytes"},
                                                         "memory.usage_in_bytes",
                                                         {"total_active_file ", "total_inactive_file "}}}};

// The size on the line that starts with `label`.
inline std::optional<uint64_t> size_after(std::string_view text, std::string_view label = "") {
  for (; !text.empty(); text = from(text, std::min(text.find('\n'), text.size()) + 1)) {
    if (has_prefix(text, label)) return parse_size(from(before(text, text.find('\n')), label.size()));
  }
  return std::nullopt;
}

template <class Read, class Call>
uint64_t in_machine(Read read, Call call) {
  if (const auto available = size_after(read("/proc", "", "meminfo").view(), "MemAvailable:"))
    return *available;
  struct sysinfo memory {};
  call(SYS_sysinfo, &memory, 0, 0, 0);
  return memory.freeram * memory.mem_unit;
}

template <class Read>
uint64_t in_group(Read read, const Hierarchy& names, std::string_view group) {
  const auto size_in = [&](std::string_view name) {
    return size_after(read(names.root, group, name).view());
  };
  constexpr uint64_t kNoLimit = uint64_t{1} << 60;
  uint64_t limit = kNoLimit;
  for (const std::string_view name : names.limits) {
    if (!name.empty()) limit = std::min(limit, size_in(name).value_or(kNoLimit));
  }
  if (limit == kNoLimit) return limit;
  uint64_t used = size_in(names.usage).value_or(0);
  const auto parts = read(names.root, group, "memory.stat");
  for (const std::string_view label : names.cache)
    used -= std::min(used, size_after(parts.view(), label).value_or(0));
  return limit - std::min(limit, used);
}

}  // namespace spare

template <class Read, class Call>
uint64_t spare_memory(Read read, Call call) {
  uint64_t least = spare::in_machine(read, call);
  const auto groups = read("/proc", "/self", "cgroup");
  for (const spare::Hierarchy& names : spare::kHierarchies) {
    const size_t mark = groups.view().find(names.mark);
    if (mark == std::string_view::npos) continue;
    std::string_view group = from(groups.view(), mark + names.mark.size());
    // Up to the root, which is all that a container may see of its group.
    for (group = before(group, group.find('\n'));; group = before(group, group.rfind('/'))) {
      if (group != "/") least = std::min(least, spare::in_group(read, names, group));
      if (!has_prefix(group, "/")) break;
    }
  }
  return least;
}

}  // namespace readshim::abi
