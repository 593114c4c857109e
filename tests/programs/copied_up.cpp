// On overlayfs: reads a file of the lower layer, which a write then copies up.
#include "tests/programs/observe.h"

int main() {
  const int fd = open("data", O_RDONLY);
  show_pread(fd, 1000, 0);
  in_child([] { pwrite(open("data", O_WRONLY), "new", 3, 0); });
  show_pread(fd, 1000, 0);
}
