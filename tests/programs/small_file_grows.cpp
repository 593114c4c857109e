// A file that starts below the policy's minimum and passes it.
#include "tests/programs/observe.h"

int main() {
  make_file("data", 100);
  const int fd = open("data", O_RDONLY);
  show_read_to_end(fd);
  append("data", kSize);
  show_read_to_end(fd);
  show_pread(fd, 4096, 8192);
}
