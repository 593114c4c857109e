#include "analyzer/run/memory/cgroup_place.h"

#include <fmt/format.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <algorithm>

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

bool lists_memory(const fs::path& file) {
  std::string text = " " + read_text(file).value_or("");
  std::ranges::replace(text, '\n', ' ');
  return text.find(" memory ") != std::string::npos;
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

CgroupPlace ask_systemd() {
  if (geteuid() == 0) return {Way::systemd, {}, {}, "through systemd-run"};
  const fs::path manager = tree() / fmt::format("user.slice/user-{0}.slice/user@{0}.service", geteuid());
  if (getenv("XDG_RUNTIME_DIR") == nullptr || access(manager.c_str(), F_OK) != 0)
    return refusal(
        "you have no session of systemd's, as after su; log in as this user, or run as root with --user");
  if (!lists_memory(manager / "cgroup.controllers"))
    return refusal(
        "systemd does not hand memory limits to users; set Delegate=memory for user@.service, or run as "
        "root");
  return {Way::systemd, {}, {}, "through systemd-run --user"};
}

}  // namespace

void refuse_memory_cap(const std::string& why) { fail("--memory needs a control group, but {}", why); }

CgroupPlace find_cgroup_place() {
  const std::optional<fs::path> current = own_group();
  if (!current || !lists_memory(tree() / "cgroup.controllers")) {
    return refusal(
        fmt::format("{} is no cgroup v2 tree with the memory controller; boot with "
                    "systemd.unified_cgroup_hierarchy=1, or use a virtual machine",
                    tree().string()));
  }
  const std::string name = printable(current->string());
  const bool is_root = access((*current / "cgroup.type").c_str(), F_OK) != 0;
  const bool is_alone = read_text(*current / "cgroup.procs") == fmt::format("{}\n", getpid());
  if (!is_root && is_alone && lists_memory(*current / "cgroup.controllers") && is_writable(*current) &&
      survives_a_kill_below(*current))
    return {Way::own, *current, *current, "under " + name + ", where readshim is alone"};
  for (fs::path group = *current;; group = group.parent_path()) {
    if (lists_memory(group / "cgroup.subtree_control") && is_delegated(group))
      return {Way::under, group, *current, "under " + printable(group.string())};
    if (group == tree()) break;
  }
  if (systemd_runs()) return ask_systemd();
  if (is_root && is_writable(*current))
    return refusal(fmt::format(
        "no group can have a memory limit yet; run: echo +memory > {}/cgroup.subtree_control", name));
  if (is_writable(*current) && lists_memory(*current / "cgroup.controllers"))
    return refusal(
        name +
        " has other processes; start readshim alone in a group of yours, or as a container's own command");
  return refusal(
      "no control group with memory limits is yours to write to, and there is no systemd to ask; have root "
      "delegate one, or give the container a writable " +
      tree().string());
}

}  // namespace readshim
