// 70,000 opens in turn, and then as many at once as the limit allows.
#include <sys/resource.h>

#include "tests/programs/observe.h"

int main() {
  make_file("data", 70'000);
  static char buffer[64];
  long total = 0;
  for (int i = 0; i < 70'000; ++i) {
    const int fd = open("data", O_RDONLY);
    if (i % 100 == 0) total += read(fd, buffer, sizeof buffer);
    close(fd);
  }
  SHOW(total);
  const rlimit limit{1000, 1000};
  setrlimit(RLIMIT_NOFILE, &limit);
  long numbers = 0;
  for (int fd = 0; (fd = open("data", O_RDONLY)) >= 0;) numbers += fd + pread(fd, buffer, sizeof buffer, 0);
  SHOW(numbers);
  SHOW(map_file(3, 4096, PROT_READ) != MAP_FAILED);
}
