#include "analyzer/prefetch/prefetcher.h"

#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "analyzer/prefetch/fetch.h"

namespace readshim {
namespace {

bool send_byte(const File& socket) { return send(socket.fd(), "!", 1, MSG_NOSIGNAL) == 1; }

bool receive_byte(const File& socket) {
  char byte = 0;
  return recv(socket.fd(), &byte, 1, 0) == 1;
}

// The gate that we inherited blocks SIGTERM.
bool is_asked_to_end() {
  sigset_t pending;
  return sigpending(&pending) == 0 && sigismember(&pending, SIGTERM) == 1;
}

// The command's process sends its byte before its clock starts, and a prefetch that began then would have a
// head start. So that process also locks its end of the socket, and loses the lock when exec closes it.
void become_prefetcher(const FetchList& list, const ControlGroup* group, const File& own_end,
                       const File& other_end) {
  prctl(PR_SET_NAME, "readshim-fetch");
  if (group != nullptr && write(group->entrance(), "0", 1) != 1) return;
  if (!send_byte(own_end) || !receive_byte(own_end) || lockf(other_end.fd(), F_LOCK, 0) != 0) return;
  std::ignore = lockf(other_end.fd(), F_ULOCK, 0);
  fetch(list, kDefaultFetchDepth, [](size_t) { return !is_asked_to_end(); });
  _exit(0);
}

}  // namespace

Prefetcher::Prefetcher(const FetchList& list, const ControlGroup* group) {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0)
    fail("cannot make a socket: {}; raise ulimit -n", describe_errno());
  start_ = File(ends[0]);
  File own_end(ends[1]);
  const pid_t readshim = getpid();
  pid_ = fork();
  if (pid_ < 0) fail("cannot start a process: {}; check ulimit -u and free memory", describe_errno());
  if (pid_ == 0) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    // An exception must not unwind this copy of readshim.
    if (getppid() == readshim) [&]() noexcept { become_prefetcher(list, group, own_end, start_); }();
    _exit(kOwnFailure);
  }
  own_end = File();
  receive_byte(start_);  // joining a group takes milliseconds, which should not be on the clock
}

Prefetcher::~Prefetcher() {
  if (pid_ == 0) return;
  kill(pid_, SIGKILL);
  waitpid(pid_, nullptr, 0);
}

void Prefetcher::begin_with(Launch& launch) const {
  launch.before_exec = [this, also = launch.before_exec] {
    if (also && !also()) return false;
    if (lockf(start_.fd(), F_LOCK, 0) == 0) send_byte(start_);
    return true;
  };
}

bool Prefetcher::finish(Usage& usage) {
  kill(pid_, SIGTERM);
  shutdown(start_.fd(), SHUT_WR);  // in case the command never started
  int status = 0;
  rusage used{};
  wait4(std::exchange(pid_, 0), &status, 0, &used);
  Usage own = usage_of(used);
  own.minor_faults = 0;  // they are those of a copy of readshim
  add_usage(usage, own);
  return status == 0;
}

}  // namespace readshim
