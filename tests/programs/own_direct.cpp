// The program's own O_DIRECT: its flag stays visible, and aligned reads work.
#include "tests/programs/observe.h"

int main() {
  make_file("data", kSize);
  const int fd = open("data", O_RDONLY | O_DIRECT);
  SHOW(fcntl(fd, F_GETFL));
  for (int i = 0; i < 3; ++i) show_read(fd, 8192);
  show_pread(fd, 4096, 65'536);
  SHOW(fcntl(fd, F_SETFL, 0));
  SHOW(fcntl(fd, F_GETFL));
  show_read(fd, 100);
}
