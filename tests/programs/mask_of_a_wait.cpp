// A handler reads during sigsuspend; afterwards SIGBUS is blocked again, and the file is cut.
#include "tests/programs/observe.h"

static int fd = -1;

int main() {
  fd = open_data();
  signal(SIGUSR1, [](int) { show_read(fd, 1000); });
  sigset_t mask;
  sigfillset(&mask);
  sigprocmask(SIG_BLOCK, &mask, nullptr);
  raise(SIGUSR1);
  sigemptyset(&mask);
  sigsuspend(&mask);
  truncate("data", 0);
  show_read(fd, 1000);
}
