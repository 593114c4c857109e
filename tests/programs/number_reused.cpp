// A number is closed in each possible way, and comes back as another file by a call we do not wrap.
#include "tests/programs/observe.h"

int main() {
  make_file("data", kSize);
  for (int way = 0; way < 8; ++way) {
    FILE* stream = fopen("data", way == 7 ? "rm" : "r");
    const int fd = fileno(stream);
    show_read(fd, 1000);
    if (way == 0 || way == 7) fclose(stream);
    if (way == 1) close_range(fd, fd, 0);
    if (way == 2) closefrom(fd);
    if (way == 3) syscall(SYS_close, fd);
    if (way == 4) syscall(SYS_close_range, fd, ~0U, 0);
    char name[] = "otherXXXXXX";
    const int other = mkstemp(name);
    pwrite(other, "other file", 10, 0);
    if (way == 5) dup2(other, fd);
    if (way == 6) SHOW(freopen(name, "r", stream) == stream);
    show_read(fd, 1000);
    closefrom(3);
  }
}
