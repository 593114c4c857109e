#include "analyzer/run/memory/cgroup_place.h"

#include <fmt/format.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <algorithm>

#include "analyzer/base/container.h"
#include "analyzer/base/error.h"
#include "analyzer/base/file.h"
#include "analyzer/base/text.h"

namespace readshim {
namespace {

namespace fs = std::filesystem;
using Way = CgroupPlace::Way;

const fs::path& tree() {
  static const fs::path kTree = "/sys/fs/cgroup";
  return kTree;
}

bool lists(const fs::path& file, const Limits& limits) {
  std::string text = read_text(file).value_or("");
  std::ranges::replace(text, '\n', ' ');
  const std::vector<std::string> listed = split(text, ' ');
  return std::ranges::all_of(limits.controllers(),
                             [&](const std::string& name) { return std::ranges::count(listed, name) > 0; });
}

bool is_writable(const fs::path& group) {
  return access(group.c_str(), W_OK) == 0 && access((group / "cgroup.procs").c_str(), W_OK) == 0;
}

bool systemd_runs() { return access("/run/systemd/system", F_OK) == 0; }

bool is_marked_as_delegated(const fs::path& group) {
  return getxattr(group.c_str(), "trusted.delegate", nullptr, 0) > 0 ||
         getxattr(group.c_str(), "user.delegate", nullptr, 0) > 0;
}

// Root can write to any group, but systemd may undo what is done to one that it has not handed over.
bool is_delegated(fs::path group) {
  if (geteuid() != 0 || !systemd_runs()) return is_writable(group);
  for (const bool writable = is_writable(group); writable && group != tree(); group = group.parent_path()) {
    if (is_marked_as_delegated(group)) return true;
  }
  return false;
}

// By default systemd stops a whole unit when the kernel kills any process below it for want of memory, unless
// the unit is delegated. Older versions leave no mark of that.
bool survives_a_kill_below(const fs::path& group) {
  return !systemd_runs() || was_started_by_systemd_run() || is_marked_as_delegated(group);
}

std::optional<fs::path> own_group() {
  for (const std::string& line : split(read_text("/proc/self/cgroup").value_or(""), '\n')) {
    if (line == "0::/") return tree();
    if (line.starts_with("0::/") && !line.starts_with("0::/..")) return tree() / line.substr(4);
  }
  return std::nullopt;
}

CgroupPlace refusal(const std::string& words) { return {Way::none, {}, {}, words}; }

CgroupPlace ask_systemd(const Limits& limits) {
  if (geteuid() == 0) return {Way::systemd, {}, {}, "through systemd-run"};
  const fs::path manager = tree() / fmt::format("user.slice/user-{0}.slice/user@{0}.service", geteuid());
  if (getenv("XDG_RUNTIME_DIR") == nullptr || access(manager.c_str(), F_OK) != 0)
    return refusal(
        "you have no session of systemd's, as after su; log in as this user, or run as root with --user");
  if (!lists(manager / "cgroup.controllers", limits))
    return refusal(fmt::format(
        "systemd does not hand {} limits to users; set Delegate={} for user@.service, or run as root",
        join(limits.controllers(), " and "), shell_word(join(limits.controllers(), " "))));
  return {Way::systemd, {}, {}, "through systemd-run --user"};
}

}  // namespace

std::vector<std::string> Limits::controllers() const {
  std::vector<std::string> names;
  if (memory_bytes) names.emplace_back("memory");
  if (device.is_capped()) names.emplace_back("io");
  return names;
}

void Limits::refuse(const std::string& why) const {
  fail("{} needs a control group, but {}", memory_bytes ? "--memory" : "--device", why);
}

void choose_how(Device& device, bool with_memory) {
  using enum Device::How;
  if (!device.has_speed()) return;
  device.how = device.latency_seconds ? estimated : device.asked_how.value_or(capped);
  if (!device.is_capped()) return;
  const CgroupPlace place =
      find_cgroup_place({with_memory ? std::optional<uint64_t>(1) : std::nullopt, device});
  if (place.way != Way::none && !(place.way == Way::systemd && was_started_by_systemd_run())) return;
  device.why_not_capped =
      place.way == Way::none ? place.words : "the group that systemd-run made has no io controller";
  if (device.asked_how) Limits{}.refuse(device.why_not_capped);
  device.how = estimated;
}

CgroupPlace find_cgroup_place(const Limits& limits) {
  const std::string kinds = join(limits.controllers(), " and ");
  const std::optional<fs::path> current = own_group();
  std::error_code missing;
  const bool has_tree = current && lists(tree() / "cgroup.controllers", limits);
  if (is_in_container() && !systemd_runs() && !is_writable(current.value_or(tree())) &&
      (has_tree || fs::is_empty(tree(), missing) || missing))
    return refusal("the container cannot write to a cgroup tree" +
                   granted_by("--privileged --cgroupns=private"));
  if (!has_tree) {
    return refusal(
        fmt::format("{} is no cgroup v2 tree with the {} controller; boot with "
                    "systemd.unified_cgroup_hierarchy=1, or use a virtual machine",
                    tree().string(), kinds));
  }
  const std::string name = printable(current->string());
  const bool is_root = access((*current / "cgroup.type").c_str(), F_OK) != 0;
  const bool is_alone = read_text(*current / "cgroup.procs") == fmt::format("{}\n", getpid());
  if (!is_root && is_alone && lists(*current / "cgroup.controllers", limits) && is_writable(*current) &&
      survives_a_kill_below(*current))
    return {Way::own, *current, *current, "under " + name + ", where readshim is alone"};
  for (fs::path group = *current;; group = group.parent_path()) {
    if (lists(group / "cgroup.subtree_control", limits) && is_delegated(group))
      return {Way::under, group, *current, "under " + printable(group.string())};
    if (group == tree()) break;
  }
  if (systemd_runs()) return ask_systemd(limits);
  if (is_root && is_writable(*current))
    return refusal(fmt::format("no group can have {} limits yet; run: echo +{} > {}/cgroup.subtree_control",
                               kinds, join(limits.controllers(), " +"), name));
  if (is_writable(*current) && lists(*current / "cgroup.controllers", limits))
    return refusal(
        name +
        " has other processes; start readshim alone in a group of yours, or as a container's own command");
  return refusal("no control group with " + kinds +
                 " limits is yours to write to, and there is no systemd to ask; have root "
                 "delegate one");
}

}  // namespace readshim
