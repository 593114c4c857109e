// The program allows itself only read, write and exit.
#include <linux/seccomp.h>
#include <sys/prctl.h>

#include "tests/programs/observe.h"

int main() {
  const int fd = open_data();
  show_read(fd, 1000);
  const bool restricted = prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT) == 0;
  char buffer[100];
  long total = 0;
  for (int i = 0; i < 5000; ++i) total += read(fd, buffer, sizeof buffer) + buffer[0];
  SHOW(total + restricted);
  syscall(SYS_exit, 0);
}
