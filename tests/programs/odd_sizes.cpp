// Odd sizes, offsets, lengths and buffers.
#include "tests/programs/observe.h"

int main() {
  for (const off_t size : {0L, 1L, 4095L, 4096L, 4097L, 65'537L, kSize}) {
    make_file("data", size);
    const int fd = open("data", O_RDONLY);
    for (const off_t offset :
         {0L, 1L, 511L, 4095L, 4096L, size - 1, size, size + 1, 1L << 40, -5L, INT64_MAX}) {
      for (const size_t length : {0, 1, 513, 4096, 70'001})
        show_pread(fd, length, offset, offset == 0 ? 0 : 3);
    }
    show_read(fd, 0);
    show_read(fd, 3'000'000);
    show_read(fd, 1);
    close(fd);
  }
}
