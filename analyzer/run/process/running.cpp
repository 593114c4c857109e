#include "analyzer/run/process/running.h"

#include <unistd.h>

#include <charconv>
#include <ctime>
#include <filesystem>

#include "analyzer/base/container.h"
#include "analyzer/base/error.h"
#include "analyzer/base/file.h"
#include "analyzer/base/lists.h"
#include "analyzer/base/machine.h"
#include "shim/abi/words.h"

namespace readshim {
namespace {

// A server that sets its title pads it.
std::vector<std::string> command_of(const Descendant& process) {
  std::vector<std::string> words = split(read_text(proc_path(process.pid, "cmdline")).value_or(""), '\0');
  while (!words.empty() && abi::trim(words.back()).empty()) words.pop_back();
  return words.empty() ? std::vector{process.name} : words;
}

}  // namespace

std::vector<pid_t> threads_of(pid_t pid) {
  std::vector<pid_t> threads;
  std::error_code error;
  for (std::filesystem::directory_iterator thread(proc_path(pid, "task"), error), end; thread != end;
       thread.increment(error))
    threads.push_back(std::stoi(thread->path().filename()));
  return threads;
}

pid_t RunningProcess::parse(const std::string& pid) {
  const std::string_view digits = abi::trim(pid);
  pid_t number = 0;
  const auto [end, error] = std::from_chars(digits.begin(), digits.end(), number);
  if (number > 0 && end != digits.end() && std::isspace(static_cast<unsigned char>(*end)) != 0)
    fail(
        "'{}' names several processes; give the first of the service, whose descendants come with it, as "
        "`pgrep -o NAME` prints it",
        excerpt(pid, 100));
  if (error != std::errc() || end != digits.end() || number <= 0)
    fail("'{}' is not the number of a process; `pgrep -o NAME` prints one", excerpt(pid, 100));
  return RunningProcess(number).pid();
}

RunningProcess::RunningProcess(pid_t pid) {
  const std::optional<Descendant> found = describe_process(pid);
  if (!found || found->is_zombie || pid == getpid())
    fail("there is no process {}; `pgrep -o NAME` prints the number of one", pid);
  if (const auto leader = read_number(proc_path(pid, "status"), "Tgid:");
      leader && std::cmp_not_equal(*leader, pid))
    fail("{} is a thread; give its process, which is {}", pid, *leader);
  if (!File(proc_path(pid, "maps"), O_RDONLY) || !found->usage.read_chars)
    fail(
        "the kernel does not let us look into process {}, since it is another user's or has changed its "
        "user; run readshim as root, with CAP_SYS_PTRACE{}",
        pid, granted_by("--cap-add SYS_PTRACE"));
  root_ = *found;
  command_ = command_of(root_);
}

bool RunningProcess::is_alive() const {
  const std::optional<Descendant> now = describe_process(pid());
  return now && !now->is_zombie && now->start_ticks == root_.start_ticks;
}

std::vector<Descendant> RunningProcess::processes() const {
  // If it waits for a child meanwhile, that one's counts move to it.
  constexpr int kMostTries = 3;
  std::vector<Descendant> all;
  for (int tries = 0; tries < kMostTries; ++tries) {
    const std::optional<Descendant> root = describe_process(pid());
    if (!root || root->is_zombie || root->start_ticks != root_.start_ticks) return {};
    all = {*root};
    append(all, descendants_of(pid()));
    if (describe_process(pid()).value_or(*root).faults_of_children == root->faults_of_children) break;
  }
  std::erase_if(
      all, [](const Descendant& process) { return process.pid == getpid() || process.parent == getpid(); });
  return all;
}

std::vector<pid_t> RunningProcess::threads() const {
  std::vector<pid_t> threads;
  for (const Descendant& process : processes()) append(threads, threads_of(process.pid));
  return threads;
}

std::optional<User> RunningProcess::user() const {
  for (const Descendant& process : processes()) {
    const std::string status = proc_path(process.pid, "status");
    const auto id = static_cast<uid_t>(read_number(status, "Uid:").value_or(0));
    if (id != 0 && id != geteuid())
      return User{fmt::format("user {}", id),
                  id,
                  static_cast<gid_t>(read_number(status, "Gid:").value_or(0)),
                  {},
                  ""};
  }
  return std::nullopt;
}

pid_t RunningProcess::contained_pid() const {
  for (const Descendant& process : processes()) {
    if (ForeignMounts::of(process.pid)) return process.pid;
  }
  return pid();
}

Usage RunningProcess::usage() {
  const std::vector<Descendant> all = processes();
  if (!all.empty()) last_usage_ = {};
  for (const Descendant& process : all) {
    add_usage(last_usage_, process.usage);
    // /proc rounds to ticks of 10 ms.
    clockid_t clock = 0;
    if (timespec exact{}; clock_getcpuclockid(process.pid, &clock) == 0 && clock_gettime(clock, &exact) == 0)
      last_usage_.unticked_seconds += static_cast<double>(in_ns(exact)) / 1e9 - process.own_cpu_seconds;
  }
  return last_usage_;
}

std::vector<uint32_t> RunningProcess::running_pids() const {
  return map_to(processes(), [](const Descendant& process) { return static_cast<uint32_t>(process.pid); });
}

}  // namespace readshim
