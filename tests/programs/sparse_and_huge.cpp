// A sparse file of over 4 GiB.
#include "tests/programs/observe.h"

int main() {
  const int fd = open("data", O_RDWR | O_CREAT, 0600);
  constexpr off_t kFar = (5L << 30) + 17;
  pwrite(fd, "far", 3, kFar);
  pwrite(fd, "across", 6, (4L << 30) - 3);
  const int reader = open("data", O_RDONLY);
  for (const off_t offset : {0L, (4L << 30) - 100, kFar - 5000}) {
    show_pread(reader, 8000, offset);
    SHOW(lseek(reader, offset, SEEK_SET));
    show_read(reader, 8000);
  }
  SHOW(lseek(reader, 0, SEEK_END));
}
