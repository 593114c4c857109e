// Slides a window over a file by unmapping it and mapping at the same address. Nothing may take the hole.
#include "tests/programs/observe.h"

int main() {
  constexpr off_t kWindow = 4 << 20;
  make_file("data", 2 * kWindow);
  const int fd = open("data", O_RDONLY);
  char* window = map_file(fd, kWindow, PROT_READ);
  long wrong = 0;
  for (off_t round = 0; round < 2000; ++round) {
    const off_t offset = round % 1000 * 4096;
    char byte = 0;
    munmap(window, kWindow);
    wrong += pread(fd, &byte, 1, offset) == 1 && byte == byte_at(offset) ? 0 : 1;
    if (mmap(window, kWindow, PROT_READ, MAP_SHARED | MAP_FIXED_NOREPLACE, fd, offset) != window) break;
    wrong += window[0] == byte ? 0 : 1;
    if (round == 1999) SHOW(round);
  }
  SHOW(wrong);
}
