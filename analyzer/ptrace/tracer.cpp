#include "analyzer/ptrace/tracer.h"

#include <poll.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>

#include "analyzer/base/error.h"
#include "analyzer/base/machine.h"
#include "analyzer/base/text.h"
#include "analyzer/ptrace/filter.h"
#include "analyzer/ptrace/follower.h"

namespace readshim {
namespace {

bool send_number(const File& socket, int number) {
  return send(socket.fd(), &number, sizeof number, MSG_NOSIGNAL) == sizeof number;
}

std::optional<int> receive_number(const File& socket) {
  int number = 0;
  ssize_t got = 0;
  while ((got = recv(socket.fd(), &number, sizeof number, MSG_WAITALL)) < 0 && errno == EINTR) {
  }
  return got == sizeof number ? std::optional(number) : std::nullopt;
}

// A pipe that we held open would keep its reader waiting, and a lock would keep the next run out.
void close_all_but(int first, int second) {
  std::vector<int> open_ones;
  for (const auto& entry : std::filesystem::directory_iterator("/proc/self/fd"))
    open_ones.push_back(std::stoi(entry.path().filename()));
  for (const int fd : open_ones) {
    if (fd != first && fd != second) close(fd);
  }
}

void become_tracer(File socket, File folder, const ShimOptions& options) {
  sigset_t signals;
  sigfillset(&signals);
  sigprocmask(SIG_SETMASK, &signals, nullptr);
  setsid();
  prctl(PR_SET_NAME, "readshim-tracer");
  close_all_but(socket.fd(), folder.fd());
  std::error_code ignored;
  std::filesystem::current_path("/", ignored);
  // Each traced process has a trace file open.
  raise_descriptor_limit();
  // Under a seccomp filter, the first question forks a child for each call. Better now than in mid-trace.
  may_call(abi::OptionalCall::cachestat);
  outside::Follower follower({std::move(folder), options.log, options.touch, options.max_trace},
                             !options.evicted_files.empty());
  const std::optional<pid_t> command = receive_number(socket);
  if (!command) return;
  const bool is_seized = outside::seize(*command);
  send_number(socket, is_seized ? 0 : errno);
  if (is_seized) follower.follow(*command);
}

}  // namespace

Tracer::Tracer(const ShimOptions& options) {
  File folder(options.trace_folder, O_PATH | O_DIRECTORY);
  if (!folder)
    fail("cannot write a trace to '{}': {}; choose another folder with -o", printable(options.trace_folder),
         describe_errno());
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0)
    fail("cannot make a socket: {}; raise ulimit -n", describe_errno());
  socket_ = File(ends[0]);
  File tracers_end(ends[1]);
  pid_ = fork();
  if (pid_ < 0) fail("cannot start a process: {}; check ulimit -u and free memory", describe_errno());
  if (pid_ > 0) return;
  // An exception must not unwind this copy of readshim, whose destructors would remove the trace.
  try {
    become_tracer(std::move(tracers_end), std::move(folder), options);
  } catch (const std::exception&) {
    _exit(kOwnFailure);
  }
  _exit(0);
}

bool Tracer::submit_to() const {
  prctl(PR_SET_PTRACER, pid_);  // Yama may let no one else but an ancestor attach
  const int error = send_number(socket_, getpid()) ? receive_number(socket_).value_or(ESRCH) : ESRCH;
  prctl(PR_SET_PTRACER, 0);
  errno = error;
  return error == 0 && outside::install_filter();
}

bool Tracer::has_died(bool is_due_to_end) const {
  constexpr int kPatienceMs = 2000;
  // Its end of the socket closes when it ends. It may not yet have heard of a command, if none was started.
  shutdown(socket_.fd(), SHUT_WR);
  pollfd closed{socket_.fd(), POLLIN, 0};
  int status = 0;
  return poll(&closed, 1, is_due_to_end ? kPatienceMs : 0) == 1 && (closed.revents & POLLHUP) != 0 &&
         waitpid(pid_, &status, 0) == pid_ && status != 0;
}

}  // namespace readshim
