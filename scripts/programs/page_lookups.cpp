// page_lookups FILE COUNT: reads as SQLite does when it looks up rows at random. Under a shared lock, each
// lookup goes down three levels of 4 KiB pages. It uses nothing of C++'s library, so that any libc can link
// it.
#include <fcntl.h>
#include <stdio.h>   // NOLINT(modernize-deprecated-headers)
#include <stdlib.h>  // NOLINT(modernize-deprecated-headers)
#include <unistd.h>

int main(int argc, char** argv) {
  constexpr long kPage = 4096;
  const int fd = argc == 3 ? open(argv[1], O_RDWR) : -1;
  const long pages = lseek(fd, 0, SEEK_END) / kPage;
  struct flock shared = {};
  shared.l_type = F_RDLCK;
  if (pages <= 0 || fcntl(fd, F_SETLK, &shared) != 0) {
    (void)fputs("usage: page_lookups FILE COUNT\n", stderr);
    return 2;
  }
  unsigned long key = 1;
  unsigned long sum = 0;
  for (long left = strtol(argv[2], nullptr, 10); left > 0; --left) {
    key = key * 48271 % 2147483647;
    for (long width = pages / 1024 + 1; width < pages * 32; width *= 32) {
      unsigned char page[kPage];
      if (pread(fd, page, kPage, static_cast<long>(key) % (width < pages ? width : pages) * kPage) != kPage)
        return 1;
      sum = sum * 31 + page[key % kPage];
    }
  }
  return printf("%lu\n", sum) < 0 ? 1 : 0;
}
