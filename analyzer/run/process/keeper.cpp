#include "analyzer/run/process/keeper.h"

#include <malloc.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "analyzer/base/error.h"
#include "analyzer/base/machine.h"
#include "analyzer/run/process/descendants.h"

namespace readshim {
namespace {

using Kind = KeeperEvent::Kind;

KeeperEvent event_now(Kind kind, pid_t pid, int number) {
  return {kind, number, pid, true, monotonic_ns(), realtime_ns()};
}

std::vector<char*> pointers_to(const std::vector<std::string>& strings) {
  auto pointers = map_to(strings, [](const std::string& text) { return const_cast<char*>(text.c_str()); });
  pointers.push_back(nullptr);
  return pointers;
}

class Keeper {
 public:
  Keeper(const KeeperTask& task, const SignalGate& gate, const File& events, pid_t readshim)
      : task_(task), signals_(gate), events_(events), readshim_(readshim) {}

  void run() {
    sigset_t signals;
    sigfillset(&signals);
    sigprocmask(SIG_SETMASK, &signals, nullptr);
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    prctl(PR_SET_PDEATHSIG, SIGCHLD);         // so that readshim's end wakes us as a child's does
    if (!signals_.forwards()) setpgid(0, 0);  // out of reach of a SIGKILL to readshim's group
    own_memory_ = read_own("/proc/self/status", "RssAnon:").value_or(0) * 1024;
    command_ = fork();
    if (command_ == 0) become_command();
    if (command_ < 0) return send(event_now(Kind::cannot_start, 0, errno));
    sigemptyset(&signals);
    sigaddset(&signals, SIGCHLD);
    while (reap_those_that_ended()) {
      if (getppid() != readshim_) return kill_all_if_asked();
      sigwaitinfo(&signals, nullptr);
    }
  }

 private:
  void send(const KeeperEvent& event) const {
    events_.write_all({reinterpret_cast<const char*>(&event), sizeof event});
  }

  [[noreturn]] void become_command() const {
    const std::vector<char*> arguments = pointers_to(task_.command);
    const std::vector<char*> environment = pointers_to(task_.environment);
    if (!signals_.forwards()) {
      setpgid(0, 0);
      for (int fd = 0; fd < 3; ++fd)
        task_.streams[fd] == fd ? fcntl(fd, F_SETFD, 0) : dup2(task_.streams[fd], fd);
    }
    signals_.restore();
    const bool is_ready = (task_.group < 0 || write(task_.group, "0", 1) == 1) &&
                          (!task_.before_exec || task_.before_exec()) &&
                          (!task_.user || task_.user->become());
    send(event_now(Kind::started, getpid(), 0));
    if (is_ready) execvpe(task_.program.c_str(), arguments.data(), environment.data());
    send(event_now(Kind::cannot_start, getpid(), errno));
    _exit(kCannotExecute);
  }

  // Returns whether any child is left.
  bool reap_those_that_ended() {
    KeeperEvent event = event_now(Kind::all_ended, 0, 0);
    int status = 0;
    pid_t pid = 0;
    while ((pid = waitpid(-1, &status, WNOHANG | WUNTRACED | __WALL)) > 0) {
      if (WIFSTOPPED(status)) {
        if (pid == command_) send(event_now(Kind::stopped, pid, WSTOPSIG(status)));
      } else if (pid == command_) {
        event =
            event_now(Kind::ended, pid, WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status));
        command_ = 0;
      } else if (event.pid == 0) {
        event.pid = pid;
      }
    }
    event.any_left = pid == 0;
    if (event.pid == 0) return event.any_left;
    task_.reaped.set(usage_of_the_reaped());
    if (event.kind == Kind::ended || !event.any_left) send(event);
    return event.any_left;
  }

  // Our count of bytes read includes the children that we reaped, which is the only way to get theirs without
  // root. So we keep count of what we read ourselves.
  std::optional<uint64_t> read_own(const char* path, std::string_view key) {
    const std::string text = read_text(path).value_or("");
    own_chars_ += text.size();
    const size_t found = text.find(key);
    if (found == std::string::npos) return std::nullopt;
    return std::strtoull(&text[found + key.size()], nullptr, 10);
  }

  Usage usage_of_the_reaped() {
    rusage used{};
    getrusage(RUSAGE_CHILDREN, &used);
    Usage usage = usage_of(used);
    // The peak covers the moment between fork and exec, when the memory was ours.
    const uint64_t peak = static_cast<uint64_t>(used.ru_maxrss) * 1024;
    if (peak > own_memory_) usage.peak_memory_bytes = peak;
    const uint64_t ours = own_chars_;
    if (const auto all = read_own("/proc/self/io", "rchar:")) usage.read_chars = *all - std::min(*all, ours);
    return usage;
  }

  void kill_all_if_asked() const {
    constexpr int kSweeps = 3;  // a process may fork between our look and our signal
    const bool is_asked = task_.ends_with_readshim && !(task_.may_leave_processes && command_ == 0);
    for (int sweep = 0; is_asked && sweep < kSweeps; ++sweep) {
      for (const Descendant& process : descendants_of(getpid())) kill(process.pid, SIGKILL);
    }
  }

  const KeeperTask& task_;
  const SignalGate& signals_;
  const File& events_;
  pid_t readshim_;
  pid_t command_ = 0;
  uint64_t own_memory_ = 0;
  uint64_t own_chars_ = 0;
};

}  // namespace

Usage usage_of(const rusage& used) {
  const auto seconds = [](timeval time) {
    return static_cast<double>(time.tv_sec) + static_cast<double>(time.tv_usec) / 1e6;
  };
  Usage usage;
  usage.user_seconds = seconds(used.ru_utime);
  usage.system_seconds = seconds(used.ru_stime);
  usage.minor_faults = static_cast<uint64_t>(used.ru_minflt);
  usage.major_faults = static_cast<uint64_t>(used.ru_majflt);
  usage.device_bytes = static_cast<uint64_t>(used.ru_inblock) * 512;
  return usage;
}

ReapedUsage::ReapedUsage() {
  void* memory = mmap(nullptr, sizeof(Shared), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) fail("cannot start a process: {}; check free memory", describe_errno());
  shared_ = new (memory) Shared{};
}

ReapedUsage::~ReapedUsage() { munmap(shared_, sizeof(Shared)); }

void ReapedUsage::set(const Usage& usage) const {
  const uint64_t next = shared_->version + 1;
  shared_->copies[next % 2] = usage;
  shared_->version = next;
}

Usage ReapedUsage::get() const {
  for (;;) {
    const uint64_t version = shared_->version;
    const Usage usage = shared_->copies[version % 2];
    if (shared_->version.fetch_add(0) == version) return usage;
  }
}

pid_t start_keeper(const KeeperTask& task, const SignalGate& gate, File& events) {
  malloc_trim(0);
  const File write_end = make_pipe(events);
  Keeper keeper(task, gate, write_end, getpid());
  File held;
  File release = task.before_start ? make_pipe(held) : File();
  const pid_t pid = fork();
  if (pid < 0) fail("cannot start a process: {}; check ulimit -u and free memory", describe_errno());
  if (pid > 0 && task.before_start) task.before_start(pid);
  if (pid > 0) return pid;
  release = File();
  for (char ignored = 0; held && read(held.fd(), &ignored, 1) < 0 && errno == EINTR;) {
  }
  events = File();  // so that a write fails, and does not wait, once readshim is gone
  // An exception must not unwind this copy of readshim, whose destructors would remove the trace.
  try {
    keeper.run();
  } catch (const std::exception&) {
    _exit(kOwnFailure);
  }
  _exit(0);
}

}  // namespace readshim
