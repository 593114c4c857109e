#include "analyzer/run/process/child.h"

#include <poll.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <boost/program_options/parsers.hpp>
#include <tuple>
#include <utility>

#include "analyzer/base/container.h"
#include "analyzer/base/progress.h"
#include "analyzer/base/text.h"
#include "analyzer/base/units.h"
#include "analyzer/run/process/descendants.h"
#include "analyzer/run/process/preload.h"

namespace readshim {
namespace {

File spool_file() {
  File file = nameless_file({"/var/tmp", "/tmp", "/dev/shm"}, O_APPEND);
  if (!file) file = File(memfd_create("readshim", MFD_CLOEXEC));
  if (!file) fail("cannot make a temporary file: {}; raise ulimit -n", describe_errno());
  return file;
}

[[noreturn]] void fail_to_run(const std::string& name, int error) {
  const bool missing = error == ENOENT || error == ENOTDIR;
  throw Error(
      fmt::format("cannot run '{}': {}; {}", printable(name), describe_errno(error),
                  missing ? "check its name, PATH and any #! line" : "check that it is an executable file"),
      missing ? kNotFound : kCannotExecute);
}

}  // namespace

Failure Outcome::failure(const std::string& subject) const {
  if (usage.was_killed_by_cap())
    return {"was killed by the memory cap of " + units::bytes(usage.cap.value_or(CapUsage{}).cap_bytes),
            err.last_lines()};
  if (!timed_out && usage.exit_status == 0) return {};
  const std::string what =
      timed_out ? fmt::format("was still running after {}, and was ended", units::seconds(timeout_seconds))
                : fmt::format("exited with {}", usage.exit_status);
  return {subject + (subject.empty() ? "" : " ") + what, err.last_lines()};
}

Child::Child(Launch launch, const SignalGate& gate) : launch_(std::move(launch)), signals_(gate) {
  std::array<File, 3> streams;
  if (!gate.forwards()) {
    if (const int signal = gate.take()) throw Interrupted{signal};
    streams = open_streams();
  }
  if (launch_.user) launch_.user->adapt(launch_.environment);
  keeper_ = start_keeper({launch_.program,
                          launch_.command,
                          launch_.environment,
                          launch_.user,
                          launch_.group != nullptr ? launch_.group->entrance() : -1,
                          launch_.before_start,
                          launch_.before_exec,
                          reaped_,
                          {streams[0].fd(), streams[1].fd(), streams[2].fd()},
                          !gate.forwards(),
                          launch_.may_leave_processes},
                         gate, events_);
  read_event();
}

std::array<File, 3> Child::open_streams() {
  const auto copy_of = [](int fd) { return File(fcntl(fd, F_DUPFD_CLOEXEC, 3)); };
  std::array<File, 3> streams;
  if (launch_.input.empty()) {
    streams[0] = copy_of(STDIN_FILENO);
  } else {
    streams[0] = File(launch_.input, O_RDONLY);
    if (!streams[0]) fail("cannot open '{}': {}; check --input", printable(launch_.input), describe_errno());
    lseek(streams[0].fd(), static_cast<off_t>(launch_.input_offset), SEEK_SET);
  }
  if (launch_.output == Launch::Output::shared) {
    streams[1] = copy_of(STDOUT_FILENO);
    streams[2] = copy_of(STDERR_FILENO);
  } else if (launch_.output == Launch::Output::spooled || launch_.may_leave_processes) {
    error_file_ = spool_file();
    streams[1] = launch_.may_leave_processes ? File("/dev/null", O_WRONLY) : copy_of(error_file_.fd());
    streams[2] = copy_of(error_file_.fd());
  } else {
    streams[1] = make_pipe(output_[0]);
    streams[2] = make_pipe(output_[1]);
    fcntl(streams[1].fd(), F_SETPIPE_SZ, 1 << 20);
  }
  // A program that opens /dev/stderr by name needs the right to what is behind it.
  if (launch_.user && launch_.output != Launch::Output::shared) {
    for (const File* own : {&error_file_, &output_[0], &output_[1]})
      std::ignore = fchown(own->fd(), launch_.user->id, launch_.user->group);
  }
  return streams;
}

Child::~Child() {
  if (!signals_.forwards() && !(launch_.may_leave_processes && command_ended_)) stop();
  kill(keeper_, SIGKILL);
  waitpid(keeper_, nullptr, 0);
}

void Child::read_event() {
  using enum KeeperEvent::Kind;
  KeeperEvent event;
  if (read(events_.fd(), &event, sizeof event) != sizeof event) {
    // Somebody killed the keeper, so how the command ends cannot be known.
    if (!command_ended_) outcome_.usage.exit_status = 128 + SIGKILL;
    if (!command_ended_ && pid() > 0) kill(signals_.forwards() ? pid() : -pid(), SIGKILL);
    command_ended_ = all_ended_ = true;
    return;
  }
  switch (event.kind) {
    case started:
      outcome_.pid = event.pid;
      outcome_.start_realtime_ns = event.realtime_ns;
      start_monotonic_ns_ = event.monotonic_ns;
      return;
    case cannot_start:
      start_error_ = event.number;
      return;
    case stopped:
      stopped_by_ = event.number;
      return;
    case ended:
      outcome_.usage.wall_seconds = static_cast<double>(event.monotonic_ns - start_monotonic_ns_) / 1e9;
      outcome_.usage.exit_status = event.number;
      command_ended_ = true;
      [[fallthrough]];
    case all_ended:
      all_ended_ = !event.any_left;
  }
}

bool Child::pump(double seconds, bool with_gate) {
  std::array<pollfd, 4> polled{{{output_[0].fd(), POLLIN, 0},
                                {output_[1].fd(), POLLIN, 0},
                                {all_ended_ ? -1 : events_.fd(), POLLIN, 0},
                                {with_gate ? signals_.fd() : -1, POLLIN, 0}}};
  constexpr double kLongestPoll = 3600;
  const auto milliseconds = static_cast<int>(std::ceil(std::clamp(seconds, 0.0, kLongestPoll) * 1000));
  if (poll(polled.data(), polled.size(), milliseconds) <= 0) return false;
  for (size_t i = 0; i < output_.size(); ++i) {
    Capture& capture = i == 0 ? outcome_.out : outcome_.err;
    if (polled[i].revents != 0 && !capture.read_from(polled[i].fd)) output_[i] = File();
  }
  if (polled[2].revents != 0) read_event();
  return true;
}

void Child::lend_terminal_if_wanted() {
  const int signal = std::exchange(stopped_by_, 0);
  // Ctrl-Z reaches only the group that has the terminal, and no shell would ever continue that group.
  if (signal != SIGTTIN && signal != SIGTTOU && !(signal == SIGTSTP && terminal_)) return;
  if (!terminal_) terminal_.emplace(pid(), shorten(shell_command(launch_.command), 200));
  outcome_.used_terminal = true;
  kill(-pid(), SIGCONT);
}

bool Child::wait(Until until, double seconds, const std::function<void()>& before_signal) {
  const Stopwatch waited;
  while (!has_come(until)) {
    pump(seconds - waited.seconds(), true);
    int signal = signals_.take();
    if (!signals_.forwards()) {
      if (signal != 0) throw Interrupted{signal};
      lend_terminal_if_wanted();
    }
    if (signal != 0 && before_signal) before_signal();
    for (; signal != 0 && !command_ended_ && pid() > 0; signal = signals_.take()) kill(pid(), signal);
    if (waited.seconds() >= seconds) break;
  }
  if (start_error_ != 0) fail_to_run(launch_.command[0], start_error_);
  if (terminal_ && command_ended_) {
    terminal_.reset();
    if (outcome_.usage.exit_status == 128 + SIGINT) throw Interrupted{SIGINT};  // only it got the Ctrl-C
  }
  return has_come(until);
}

void Child::signal_all(int signal) const {
  const std::vector<Descendant> processes = descendants_of(keeper_);
  for (const Descendant& process : processes) kill(process.pid, signal);
  if (processes.empty() && pid() > 0) kill(-pid(), signal);
}

void Child::stop(double grace_seconds) {
  const auto wait_for_all = [&](double seconds) {
    for (const Stopwatch waited; !all_ended_ && waited.seconds() < seconds;)
      pump(seconds - waited.seconds(), false);
  };
  if (all_ended_) return;
  signal_all(SIGTERM);
  signal_all(SIGCONT);
  wait_for_all(grace_seconds);
  // Bounded, because a process of another user, or one that waits for a dead disk, cannot be killed.
  constexpr int kMostKills = 25;
  for (int kills = 0; kills < kMostKills && !all_ended_; ++kills) {
    signal_all(SIGKILL);
    wait_for_all(0.2);
  }
}

std::vector<std::string> Child::running() const {
  std::vector<std::string> names;
  if (all_ended_) return names;
  for (const Descendant& process : descendants_of(keeper_)) {
    if (!process.is_zombie) names.push_back(process.name);
  }
  return names;
}

std::vector<uint32_t> Child::running_pids() const {
  return map_to(descendants_of(keeper_),
                [](const Descendant& process) { return static_cast<uint32_t>(process.pid); });
}

Usage Child::usage() const {
  Usage usage = reaped_.get();
  usage.wall_seconds = outcome_.usage.wall_seconds;
  usage.exit_status = outcome_.usage.exit_status;
  if (launch_.group != nullptr) usage.cap = launch_.group->usage();
  if (all_ended_) return usage;
  for (const Descendant& process : descendants_of(keeper_)) add_usage(usage, process.usage);
  return usage;
}

Outcome Child::take_outcome() {
  // Both loops are bounded, because a process that lives on may write for ever.
  constexpr int kMostReads = 64;
  for (int reads = 0; reads < kMostReads && pump(0, false); ++reads) {
  }
  if (error_file_) {
    constexpr uint64_t kTail = 64 << 10;
    lseek(error_file_.fd(), static_cast<off_t>(std::max(error_file_.size(), kTail) - kTail), SEEK_SET);
    for (int reads = 0; reads < kMostReads && outcome_.err.read_from(error_file_.fd()); ++reads) {
    }
  }
  outcome_.usage = usage();
  return std::move(outcome_);
}

bool has_shell() { return access("/bin/sh", X_OK) == 0; }

Launch shell_launch(const std::string& command) {
  if (has_shell()) return {"/bin/sh", {"sh", "-c", command}, plain_environment()};
  const bool is_plain = command.find_first_of("|&;<>()$`\\*?[]{}~#!\n") == std::string::npos;
  const std::vector<std::string> words =
      is_plain ? boost::program_options::split_unix(command) : std::vector<std::string>();
  if (words.empty() || words[0].find('=') != std::string::npos)
    fail("there is no /bin/sh to run '{}'; give just a program and its arguments{}", excerpt(command),
         granted_by(kWithShell));
  return {find_program(words[0]), words, plain_environment()};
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

Outcome run_child(const Launch& launch, const SignalGate& gate, const std::function<void(pid_t)>& watch,
                  const std::function<double()>& watch_seconds) {
  const DiskMeter disks;
  Child child(launch, gate);
  const Stopwatch running;
  double next_watch = watch ? std::min(0.2, watch_seconds()) : INFINITY;
  const auto look = [&] {
    if (!watch) return;
    const Stopwatch cost;
    watch(child.pid());
    next_watch =
        running.seconds() + std::max(std::min(watch_seconds(), 2 * running.seconds()), 20 * cost.seconds());
  };
  bool ended = false;
  while (!ended && running.seconds() < launch.timeout_seconds) {
    if (running.seconds() >= next_watch) look();
    const double until = std::min(next_watch, launch.timeout_seconds);
    ended = child.wait(Child::Until::command_ends, until - running.seconds(), look);
  }
  const bool may_live_on = ended && (gate.forwards() || launch.may_leave_processes);
  // A process that is already on its way out, such as a server that was just told to stop, gets a moment.
  constexpr double kMomentSeconds = 0.2;
  if (ended && !launch.may_leave_processes) child.wait(Child::Until::all_end, kMomentSeconds);
  std::vector<std::string> left_behind = ended ? child.running() : std::vector<std::string>();
  if (!ended || !left_behind.empty()) look();
  if (!may_live_on) child.stop();
  Outcome outcome = child.take_outcome();
  outcome.usage.disk = disks.nearest_to(outcome.usage.device_bytes);
  outcome.disks = disks;
  outcome.timed_out = !ended;
  outcome.timeout_seconds = launch.timeout_seconds;
  outcome.lives_on = may_live_on && !left_behind.empty();
  outcome.left_behind = std::move(left_behind);
  return outcome;
}

}  // namespace readshim
