// A fortified read that overflows its buffer still aborts.
#include "tests/programs/observe.h"

ssize_t checked_read(int, void*, size_t, size_t) asm("__read_chk");
ssize_t checked_pread(int, void*, size_t, off_t, size_t) asm("__pread64_chk");

int main() {
  const int fd = open_data();
  // If an old glibc can print its complaint, it goes on to read the list of mappings, which the shim
  // lengthens.
  setenv("LIBC_FATAL_STDERR_", "1", 1);
  close(STDERR_FILENO);
  char buffer[100];
  SHOW(checked_read(fd, buffer, 100, sizeof buffer) + checked_pread(fd, buffer, 100, 5000, sizeof buffer) +
       buffer[0]);
  SHOW(in_child([&] { checked_pread(fd, buffer, 101, 0, sizeof buffer); }));
  SHOW(checked_read(fd, buffer, 101, sizeof buffer));
}
