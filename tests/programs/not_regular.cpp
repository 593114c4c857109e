// Things that are not ordinary readable files.
#include <sys/socket.h>

#include "tests/programs/observe.h"

int main() {
  show_read(open_data(), 4096);
  for (const char* path :
       {"/proc/version", "/sys/devices/system/cpu/possible", "/dev/zero", "/dev/null", "."}) {
    const int fd = open(path, O_RDONLY);
    show_read(fd, 300);
    show_pread(fd, 10, 2);
  }
  for (const int flags : {O_WRONLY, O_PATH}) {
    show_read(open("data", flags), 100);
    show_pread(open("data", flags), 100, 0);
  }
  int ends[2];
  for (int kind = 0; kind < 2; ++kind) {
    kind == 0 ? pipe(ends) : socketpair(AF_UNIX, SOCK_STREAM, 0, ends);
    write(ends[1], "stream", 6);
    show_pread(ends[0], 3, 0);
    show_read(ends[0], 100);
  }
  show_read(-1, 1);
  show_read(777, 1);
}
