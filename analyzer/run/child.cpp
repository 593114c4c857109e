#include "analyzer/run/child.h"

#include <malloc.h>
#include <poll.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>

#include "analyzer/base/error.h"
#include "analyzer/base/progress.h"
#include "analyzer/base/text.h"

namespace readshim {
namespace {

struct Pipe {
  Pipe() {
    std::array<int, 2> ends{};
    if (pipe2(ends.data(), O_CLOEXEC) != 0) fail("cannot make a pipe: {}; raise ulimit -n", describe_errno());
    out = File(ends[0]);
    in = File(ends[1]);
  }
  File out;
  File in;
};

// Sent by the child just before exec, so that fork is not timed; and again if exec fails.
struct Report {
  uint64_t monotonic_ns;
  uint64_t realtime_ns;
  int64_t error;
};

uint64_t now(clockid_t clock) {
  timespec time{};
  clock_gettime(clock, &time);
  return static_cast<uint64_t>(time.tv_sec) * 1'000'000'000 + static_cast<uint64_t>(time.tv_nsec);
}

std::vector<char*> pointers_to(const std::vector<std::string>& strings) {
  std::vector<char*> pointers;
  pointers.reserve(strings.size() + 1);
  for (const std::string& text : strings) pointers.push_back(const_cast<char*>(text.c_str()));
  pointers.push_back(nullptr);
  return pointers;
}

[[noreturn]] void fail_to_run(const std::string& name, int error) {
  const bool missing = error == ENOENT || error == ENOTDIR;
  throw Error(
      fmt::format("cannot run '{}': {}; {}", printable(name), describe_errno(error),
                  missing ? "check its name, PATH and any #! line" : "check that it is an executable file"),
      missing ? kNotFound : kCannotExecute);
}

// Where output is captured, `streams` become standard input, output and error.
pid_t start(const Launch& launch, const SignalGate& gate, std::array<int, 3> streams, Report& report) {
  const std::vector<char*> arguments = pointers_to(launch.command);
  const std::vector<char*> environment = pointers_to(launch.environment);
  Pipe reports;
  const pid_t pid = fork();
  if (pid < 0) fail("cannot start a process: {}; check ulimit -u and free memory", describe_errno());
  if (pid == 0) {
    const auto send = [&](int error) {
      report = {now(CLOCK_MONOTONIC), now(CLOCK_REALTIME), error};
      reports.in.write_all({reinterpret_cast<const char*>(&report), sizeof report});
    };
    if (!gate.forwards()) {
      setpgid(0, 0);
      for (int fd = 0; fd < 3; ++fd) streams[fd] == fd ? fcntl(fd, F_SETFD, 0) : dup2(streams[fd], fd);
    }
    gate.restore();
    send(0);
    execvpe(launch.program.c_str(), arguments.data(), environment.data());
    send(errno);
    _exit(kCannotExecute);
  }
  reports.in = File();
  while (read(reports.out.fd(), &report, sizeof report) == sizeof report) {
  }
  if (report.error == 0) return pid;
  waitpid(pid, nullptr, 0);
  fail_to_run(launch.command[0], static_cast<int>(report.error));
}

bool has_ended(pid_t pid) {
  siginfo_t info{};
  return waitid(P_PID, pid, &info, WEXITED | WNOHANG | WNOWAIT) != 0 || info.si_pid != 0;
}

[[noreturn]] void end_group(pid_t pid, int signal) {
  constexpr double kGraceSeconds = 0.5;
  kill(-pid, SIGTERM);
  for (const Stopwatch waited; !has_ended(pid) && waited.seconds() < kGraceSeconds;) usleep(5000);
  kill(-pid, SIGKILL);
  waitpid(pid, nullptr, 0);
  throw Interrupted{signal};
}

// Reaping a child adds its count of bytes read to ours, which is the only way to get it without root.
Usage reap(pid_t pid, uint64_t inherited_memory) {
  const std::string before = read_text("/proc/self/io").value_or("");
  int status = 0;
  rusage used{};
  wait4(pid, &status, 0, &used);
  const auto after = read_number("/proc/self/io", "rchar:");
  const auto seconds = [](timeval time) {
    return static_cast<double>(time.tv_sec) + static_cast<double>(time.tv_usec) / 1e6;
  };
  Usage usage;
  usage.user_seconds = seconds(used.ru_utime);
  usage.system_seconds = seconds(used.ru_stime);
  usage.minor_faults = static_cast<uint64_t>(used.ru_minflt);
  usage.major_faults = static_cast<uint64_t>(used.ru_majflt);
  usage.device_bytes = static_cast<uint64_t>(used.ru_inblock) * 512;
  usage.exit_status = WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
  // The peak covers the moment between fork and exec, when the memory was ours.
  const uint64_t peak = static_cast<uint64_t>(used.ru_maxrss) * 1024;
  if (peak > inherited_memory) usage.peak_memory_bytes = peak;
  if (after && before.starts_with("rchar:"))
    usage.read_chars = *after - std::stoull(before.substr(6)) - before.size();
  return usage;
}

}  // namespace

SignalGate::SignalGate(Mode mode) : mode_(mode) {
  sigset_t queued;
  if (forwards()) {
    sigfillset(&queued);
    for (const int own : {SIGTSTP, SIGTTIN, SIGTTOU, SIGSEGV, SIGBUS, SIGILL, SIGFPE})
      sigdelset(&queued, own);
  } else {
    sigemptyset(&queued);
    for (const int signal : {SIGCHLD, SIGINT, SIGTERM, SIGQUIT}) sigaddset(&queued, signal);
    struct sigaction on_hangup {};
    if (sigaction(SIGHUP, nullptr, &on_hangup) == 0 && on_hangup.sa_handler != SIG_IGN)
      sigaddset(&queued, SIGHUP);
  }
  const struct sigaction by_default {};
  sigaction(SIGCHLD, &by_default, &previous_child_action_);  // if it were ignored, wait would fail
  sigprocmask(SIG_BLOCK, &queued, &previous_mask_);
  queue_ = File(signalfd(-1, &queued, SFD_NONBLOCK | SFD_CLOEXEC));
  if (!queue_) fail("cannot watch for signals: {}; raise ulimit -n", describe_errno());
}

SignalGate::~SignalGate() {
  while (take() != 0) {
  }
  restore();
}

int SignalGate::take() const {
  for (signalfd_siginfo info{}; read(queue_.fd(), &info, sizeof info) == sizeof info;) {
    const auto signal = static_cast<int>(info.ssi_signo);
    // The terminal signals the whole foreground group.
    const bool had_it = forwards() && info.ssi_code == SI_KERNEL && signal != SIGHUP;
    if (signal != SIGCHLD && !had_it) return signal;
  }
  return 0;
}

void SignalGate::restore() const {
  sigaction(SIGCHLD, &previous_child_action_, nullptr);
  sigprocmask(SIG_SETMASK, &previous_mask_, nullptr);
}

std::string find_program(const std::string& name) {
  const char* path = getenv("PATH");
  std::vector<std::string> candidates{name};
  if (name.find('/') == std::string::npos) {
    candidates = split(std::string(path != nullptr ? path : "/bin:/usr/bin") + ":", ':');
    for (std::string& folder : candidates) folder = fmt::format("{}/{}", folder.empty() ? "." : folder, name);
  }
  int error = ENOENT;
  for (const std::string& candidate : candidates) {
    struct stat status {};
    if (name.empty() || stat(candidate.c_str(), &status) != 0) continue;
    if (S_ISREG(status.st_mode) && access(candidate.c_str(), X_OK) == 0) return candidate;
    error = EACCES;
  }
  fail_to_run(name, error);
}

Outcome run_child(const Launch& launch, const SignalGate& gate, const std::function<void(pid_t)>& watch) {
  if (const int signal = gate.forwards() ? 0 : gate.take()) throw Interrupted{signal};
  Outcome outcome;
  std::array<Pipe, 2> pipes;
  const File input(launch.input, O_RDONLY);
  if (!input && !gate.forwards())
    fail("cannot open '{}': {}; check --input", printable(launch.input), describe_errno());
  fcntl(pipes[0].in.fd(), F_SETPIPE_SZ, 1 << 20);
  malloc_trim(0);
  const uint64_t own_memory = read_number("/proc/self/status", "RssAnon:").value_or(0) * 1024;
  Report started{};
  outcome.pid = start(launch, gate, {input.fd(), pipes[0].in.fd(), pipes[1].in.fd()}, started);
  outcome.start_realtime_ns = started.realtime_ns;

  std::array<pollfd, 3> polled{
      {{pipes[0].out.fd(), POLLIN, 0}, {pipes[1].out.fd(), POLLIN, 0}, {gate.fd(), POLLIN, 0}}};
  const std::array captures{&outcome.out, &outcome.err};
  const auto drain = [&](int timeout_ms) {
    bool more = false;
    poll(polled.data(), polled.size(), timeout_ms);
    for (size_t i = 0; i < captures.size(); ++i) {
      if (polled[i].revents != 0) more = captures[i]->read_from(polled[i].fd) || more;
    }
    return more;
  };
  const Stopwatch running;
  for (double next_watch = 0.2; !has_ended(outcome.pid);) {
    drain(watch ? std::max(0, static_cast<int>((next_watch - running.seconds()) * 1000) + 1) : -1);
    int signal = polled[2].revents != 0 ? gate.take() : 0;
    if (signal != 0 && !gate.forwards()) end_group(outcome.pid, signal);
    if (watch && (signal != 0 || running.seconds() >= next_watch)) {
      const Stopwatch cost;
      watch(outcome.pid);
      next_watch = running.seconds() + std::max(std::min(1.0, 2 * running.seconds()), 20 * cost.seconds());
    }
    for (; signal != 0; signal = gate.take()) kill(outcome.pid, signal);
  }
  const double wall_seconds = static_cast<double>(now(CLOCK_MONOTONIC) - started.monotonic_ns) / 1e9;
  // Bounded, because a daemon that the command left behind may write for ever.
  for (int reads = 0; reads < 64 && drain(0); ++reads) {
  }
  outcome.usage = reap(outcome.pid, own_memory);
  outcome.usage.wall_seconds = wall_seconds;
  return outcome;
}

}  // namespace readshim
