// The program's SIGBUS handler gets its own faults, and none of the shim's.
#include <csetjmp>

#include "tests/programs/observe.h"

static sigjmp_buf recovery;
static volatile int faults = 0;

static void on_fault(int /*signal*/) {
  faults = faults + 1;
  siglongjmp(recovery, 1);
}

int main() {
  const int fd = open_data();
  show_pread(fd, 4096, 500'000);
  struct sigaction action {};
  SHOW(sigaction(SIGBUS, nullptr, &action) + (action.sa_handler == SIG_DFL) + action.sa_flags);
  SHOW(signal(SIGBUS, on_fault) == SIG_DFL);
  SHOW(sigaction(SIGBUS, nullptr, &action) + (action.sa_handler == on_fault) + action.sa_flags);
  const volatile char* map = map_file(fd, kSize, PROT_READ);
  if (sigsetjmp(recovery, 1) == 0) {
    truncate("data", 100'000);
    show_pread(fd, 4096, 500'000);
    SHOW(faults);
    SHOW(map[500'000] != 0);
  }
  SHOW(faults);
  show_pread(fd, 4096, 0);
  signal(SIGBUS, SIG_DFL);
  SHOW(map[500'000] != 0);
}
