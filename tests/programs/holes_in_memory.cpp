// On tmpfs, reading a hole allocates nothing, whenever the hole was made.
#include <sys/stat.h>

#include "tests/programs/observe.h"

static void read_and_show_blocks(int fd) {
  show_pread(fd, kSize / 2, 0);
  struct stat status {};
  fstat(fd, &status);
  SHOW(status.st_blocks);
}

int main() {
  show_read(open_data(), 100);
  const int fd = open("/dev/shm", O_TMPFILE | O_RDWR, 0600);
  ftruncate(fd, kSize);
  read_and_show_blocks(fd);

  static char bytes[kSize] = {1};
  const int filled = open("/dev/shm", O_TMPFILE | O_RDWR, 0600);
  write(filled, bytes, sizeof bytes);
  for (int i = 0; i < 2; ++i) read_and_show_blocks(filled);
  fallocate(filled, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0, kSize / 4);
  read_and_show_blocks(filled);
}
