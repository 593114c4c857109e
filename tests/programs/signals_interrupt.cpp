// A timer's handler reads, and sometimes long-jumps, while the thread is inside the shim.
#include <sys/time.h>
#include <csetjmp>

#include "tests/programs/observe.h"

static sigjmp_buf restart;
static int fd = -1;
static volatile int ticks = 0;
static volatile int wrong = 0;

static void check_read(off_t offset) {
  char buffer[64];
  if (pread(fd, buffer, sizeof buffer, offset) != sizeof buffer || buffer[63] != byte_at(offset + 63))
    wrong = 1;
}

static void on_timer(int /*signal*/) {
  if (ticks >= 1000) return;  // on a slow device, handlers could otherwise follow one another for ever
  ticks = ticks + 1;
  check_read(ticks);
  if (ticks % 3 == 0) siglongjmp(restart, 1);
}

int main() {
  fd = open_data();
  check_read(0);
  signal(SIGALRM, on_timer);
  const itimerval often{{0, 150}, {0, 150}};
  if (sigsetjmp(restart, 1) == 0) setitimer(ITIMER_REAL, &often, nullptr);
  for (off_t offset = 0; ticks < 1000; offset = (offset + 4099) % 1'000'000) check_read(offset);
  signal(SIGALRM, SIG_IGN);
  SHOW(wrong);
}
