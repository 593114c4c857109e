// Reads to the end; the file grows; reads on.
#include "tests/programs/observe.h"

int main() {
  const int fd = open_data();
  show_read_to_end(fd);
  for (int round = 0; round < 3; ++round) {
    in_child([] { append("data", 300'000); });
    show_read_to_end(fd);
    show_pread(fd, 5000, kSize - 100);
  }
}
