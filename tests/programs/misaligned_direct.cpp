// Misaligned reads on the program's own O_DIRECT descriptor.
#include "tests/programs/observe.h"

int main() {
  make_file("data", kSize);
  const int fd = open("data", O_RDONLY | O_DIRECT);
  static char buffer[100];
  show_read(fd, 4096);
  SHOW(pread(fd, buffer, sizeof buffer, 3));
  SHOW(read(fd, buffer, sizeof buffer));
}
