// Reads from two known places, one of them inlined.
#include "tests/programs/observe.h"

[[gnu::always_inline]] static inline void fetch_block(int fd, off_t offset) {
  char block[512];
  if (pread(fd, block, sizeof block, offset) < 0) abort();
}

[[gnu::noinline]] void load_index(int fd) {
  for (int i = 0; i < 300; ++i) fetch_block(fd, i * 1024L);
}

[[gnu::noinline]] void scan_rows(int fd) {
  char row[100];
  for (int i = 0; i < 20; ++i) {
    if (read(fd, row, sizeof row) < 0) abort();
  }
}

int main() {
  const int fd = open_data();
  load_index(fd);
  scan_rows(fd);
}
