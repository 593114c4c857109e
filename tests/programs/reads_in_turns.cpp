// reads_in_turns FILE: small reads that go in turn to the file's first half, forwards, and its second half,
// backwards. They stop before they meet, which would look like a scan.
#include "tests/programs/observe.h"

int main(int argc, char** argv) {
  if (argc < 2) return 0;
  const int fd = open(argv[1], O_RDONLY);
  const long size = lseek(fd, 0, SEEK_END);
  char piece[512];
  for (long at = 0; at < size / 2 - 4096; at += sizeof piece) {
    pread(fd, piece, sizeof piece, at);
    pread(fd, piece, sizeof piece, size - at - static_cast<long>(sizeof piece));
  }
}
