// Reads a file by inline system calls alone; with an argument, by libc before and after one of them.
#include "tests/programs/inline.h"

int main(int argc, char** /*argv*/) {
  const int fd = open_data();
  static char buffer[4096];
  if (argc > 1) {
    show_read(fd, 1000);
    inline_call(SYS_read, fd, buffer, 100);
    for (int i = 0; i < 300; ++i) show_read(fd, 1000);
  }
  while (inline_call(SYS_read, fd, buffer, sizeof buffer) > 0) {
  }
}
