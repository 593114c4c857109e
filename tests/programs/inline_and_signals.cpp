// Inline calls with SIGSYS handled, blocked and pending, in handlers, threads and children.
#include "tests/programs/inline.h"

static int fd = -1;

int main(int argc, char** argv) {
  fd = argc > 1 ? open("data", O_RDONLY) : open_data();
  if (argc > 1) return show_mask_and_read(fd), 0;
  show_read(fd, 1000);
  struct sigaction action {};
  sigaction(SIGSYS, nullptr, &action);
  SHOW(action.sa_handler == SIG_DFL);
  SHOW(in_child([] { raise(SIGSYS); }) & 127);

  action.sa_flags = SA_SIGINFO;
  sigfillset(&action.sa_mask);
  action.sa_sigaction = [](int signal, siginfo_t* info, void* /*context*/) {
    SHOW(signal * 100 + info->si_code);
    show_mask_and_read(fd);
  };
  for (const int signal : {SIGSYS, SIGUSR1}) {
    sigaction(signal, &action, nullptr);
    raise(signal);
    show_mask_and_read(fd);
  }

  sigset_t before;
  sigprocmask(SIG_BLOCK, &action.sa_mask, &before);
  show_mask_and_read(fd);
  in_threads(1, [] { show_mask_and_read(fd); });
  SHOW(in_child([] { show_mask_and_read(fd); }));
  SHOW(in_child([&] { execlp(argv[0], argv[0], "again", nullptr); }));

  raise(SIGSYS);
  sigset_t pending;
  sigpending(&pending);
  SHOW(sigismember(&pending, SIGSYS));
  show_mask_and_read(fd);
  sigprocmask(SIG_SETMASK, &before, nullptr);
  show_mask_and_read(fd);
}
