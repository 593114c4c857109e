// A coroutine that was made while all signals were blocked reads a file that has been cut.
#include <ucontext.h>

#include "tests/programs/observe.h"

static int fd = -1;

int main() {
  fd = open_data();
  show_pread(fd, 1000, 0);
  static ucontext_t scheduler;
  static ucontext_t task;
  static char stack[1 << 18];
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  sigprocmask(SIG_BLOCK, &all, &before);
  getcontext(&task);
  task.uc_stack = {stack, 0, sizeof stack};
  task.uc_link = &scheduler;
  makecontext(
      &task, [] { show_pread(fd, 64, 64); }, 0);
  sigprocmask(SIG_SETMASK, &before, nullptr);

  truncate("data", 0);
  swapcontext(&scheduler, &task);
  show_pread(fd, 64, 64);
}
