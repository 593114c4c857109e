#include "analyzer/run/memory/control_group.h"

#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <chrono>
#include <csignal>
#include <thread>

#include "analyzer/base/error.h"
#include "analyzer/base/machine.h"
#include "analyzer/base/text.h"

namespace readshim {
namespace {

namespace fs = std::filesystem;
using Way = CgroupPlace::Way;

constexpr std::string_view kPrefix = "readshim-";

bool set(const fs::path& file, const std::string& value) { return File(file, O_WRONLY).write_all(value); }

[[noreturn]] void fail_to_make(const fs::path& group, const Limits& limits) {
  limits.refuse(fmt::format("{} cannot be set up: {}; see readshim doctor", printable(group.string()),
                            describe_errno()));
}

// Its processes are all readshim's descendants. One that is just ending cannot be moved, and soon is gone.
void remove_group(const fs::path& group, const fs::path& heir) {
  constexpr int kAttempts = 200;
  for (int attempt = 0; rmdir(group.c_str()) != 0 && errno == EBUSY && attempt < kAttempts; ++attempt) {
    for (const std::string& pid : split(read_text(group / "cgroup.procs").value_or(""), '\n'))
      set(heir / "cgroup.procs", pid);
    std::this_thread::sleep_for(std::chrono::milliseconds(attempt));
  }
}

// A readshim that was killed could not. Only an empty group can be removed.
void remove_abandoned_groups(const fs::path& parent) {
  std::error_code ignored;
  for (const auto& entry : fs::directory_iterator(parent, ignored)) {
    const std::string name = entry.path().filename();
    const auto pid = name.starts_with(kPrefix) ? std::strtol(&name[kPrefix.size()], nullptr, 10) : 0;
    if (pid > 0 && kill(static_cast<pid_t>(pid), 0) != 0 && errno == ESRCH) rmdir(entry.path().c_str());
  }
}

}  // namespace

GroupHome::GroupHome(const Limits& limits) : limits_(limits), place_(find_cgroup_place(limits)) {
  if (place_.parent.empty())
    limits.refuse(
        place_.way == Way::none
            ? place_.words
            : "readshim's own has gained other processes; start them beforehand, and not in --prepare");
  remove_abandoned_groups(place_.parent);
  if (place_.way != Way::own) return;
  place_.current = next_name();
  if (mkdir(place_.current.c_str(), 0755) == 0 && set(place_.current / "cgroup.procs", "0") &&
      switch_controllers('+'))
    return;
  const int error = errno;
  leave();
  errno = error;
  fail_to_make(place_.parent, limits);
}

bool GroupHome::switch_controllers(char sign) const {
  return set(place_.parent / "cgroup.subtree_control",
             sign + join(limits_.controllers(), std::string{' ', sign}));
}

void GroupHome::leave() {
  if (place_.way != Way::own) return;
  switch_controllers('-');
  remove_group(place_.current, place_.parent);
}

fs::path GroupHome::next_name() const {
  return place_.parent / fmt::format("{}{}-{}", kPrefix, getpid(), realtime_ns());
}

ControlGroup::ControlGroup(const GroupHome& home) : home_(home), path_(home.next_name()) {
  if (mkdir(path_.c_str(), 0755) != 0) fail_to_make(path_, home.limits());
  entrance_ = File(path_ / "cgroup.procs", O_WRONLY);
  const fs::path swap = path_ / "memory.swap.max";
  if (entrance_ && (!caps_memory() || (set(path_ / "memory.max", std::to_string(cap_bytes())) &&
                                       (access(swap.c_str(), F_OK) != 0 || set(swap, "0")))))
    return;
  const int error = errno;
  rmdir(path_.c_str());
  errno = error;
  fail_to_make(path_, home.limits());
}

// Which disks the program will read is not known beforehand. Some, such as the hidden paths of an NVMe disk,
// take no limit.
void ControlGroup::cap_device() const {
  const Device& device = home_.limits().device;
  if (!device.is_capped()) return;
  const auto limit = [](std::optional<uint64_t> most) { return most ? std::to_string(*most) : "max"; };
  size_t capped = 0;
  errno = ENODEV;
  for (const std::string& disk : disk_numbers())
    capped += set(path_ / "io.max",
                  fmt::format("{} riops={} rbps={}", disk, limit(device.iops), limit(device.bandwidth)))
                  ? 1
                  : 0;
  if (capped == 0)
    fail("--device cannot cap any disk through io.max: {}; add how=estimated to it", describe_errno());
}

ControlGroup::~ControlGroup() { remove_group(path_, home_.own_group()); }

void ControlGroup::run_inside(const std::function<void()>& work) {
  ask_a_child([&] {
    if (entrance_.write_all("0")) work();
    return "";
  });
  before_ = {};
  before_ = usage().value_or(CapUsage{});
}

std::optional<CapUsage> ControlGroup::usage() const {
  if (!caps_memory()) return std::nullopt;
  const auto count = [&](const char* file, const char* key) { return read_number(path_ / file, key); };
  // Before Linux 5.9 the one count of refaults is of files.
  const uint64_t refaults = count("memory.stat", "\nworkingset_refault_file ")
                                .value_or(count("memory.stat", "\nworkingset_refault ").value_or(0));
  // Each processor passes its changes on to memory.stat in batches.
  constexpr uint64_t kBatchPages = 64;
  const uint64_t lag = kBatchPages * page_size() * static_cast<uint64_t>(sysconf(_SC_NPROCESSORS_ONLN));
  return CapUsage{cap_bytes(),
                  count("memory.peak", ""),
                  refaults * page_size() - before_.refault_bytes,
                  count("memory.stat", "\npgsteal ").value_or(0) * page_size() - before_.reclaimed_bytes,
                  count("memory.stat", "\nfile ").value_or(0) + lag,
                  count("memory.events", "\noom_kill ").value_or(0) - before_.kills,
                  getxattr(path_.c_str(), "user.oomd_ooms", nullptr, 0) > 0};
}

}  // namespace readshim
