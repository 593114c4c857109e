// The file is cut while SIGBUS is blocked, by the thread or by a handler's mask, or ignored.
#include "tests/programs/observe.h"

static int fd = -1;

static void read_past_the_cut() { show_read(fd, 4096); }

int main() {
  sigset_t bus;
  sigemptyset(&bus);
  sigaddset(&bus, SIGBUS);
  struct sigaction action {};
  action.sa_handler = [](int) { read_past_the_cut(); };
  sigfillset(&action.sa_mask);
  sigaction(SIGUSR1, &action, nullptr);
  for (int way = 0; way < 3; ++way) {
    fd = open_data();
    show_read(fd, 4096);
    if (way == 0) pthread_sigmask(SIG_BLOCK, &bus, nullptr);
    if (way == 2) signal(SIGBUS, SIG_IGN);
    truncate("data", 10);
    way == 1 ? static_cast<void>(raise(SIGUSR1)) : read_past_the_cut();
    pthread_sigmask(SIG_UNBLOCK, &bus, nullptr);
  }
  SHOW(raise(SIGBUS));
  SHOW(signal(SIGUSR1, SIG_DFL) == action.sa_handler);
}
