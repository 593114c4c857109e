// One position through dup, dup2 and F_DUPFD.
#include "tests/programs/observe.h"

int main() {
  const int fd = open_data();
  show_read(fd, 1000);
  for (const int copy :
       {dup(fd), dup2(fd, 50), fcntl(fd, F_DUPFD, 60), dup3(fd, 70, O_CLOEXEC), fcntl(fd, F_DUPFD, 900)}) {
    SHOW(copy);
    show_read(copy, 1000);
    show_read(fd, 1000);
    close(copy);
  }
  const int last = dup(fd);
  close(fd);
  show_read(last, 1000);
  SHOW(lseek(last, 0, SEEK_CUR));
}
