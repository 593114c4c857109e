// A program with an io_uring may close and reuse a number with no call that the shim sees.
#include <linux/io_uring.h>

#include "shim/base/arch.h"
#include "tests/programs/observe.h"

int main() {
  io_uring_params parameters{};
  if (syscall(SYS_io_uring_setup, 1, &parameters) < 0) return 77;
  const int fd = open_data();
  show_pread(fd, 1000, 0);
  // Inline calls stand in for the ring's.
  readshim::shim::arch::system_call(SYS_dup3, open("/proc/version", O_RDONLY), fd, 0, 0, 0, 0);
  show_pread(fd, 1000, 0);
}
