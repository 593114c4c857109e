// Under `ulimit -d`, the program needs nearly all that it is allowed.
#include <sys/resource.h>

#include "tests/programs/observe.h"

int main() {
  make_file("data", 12 << 20);
  let_files_age();
  const int fd = open("data", O_RDONLY);
  show_read(fd, 1000);
  const rlimit limit{32 << 20, 32 << 20};
  setrlimit(RLIMIT_DATA, &limit);
  static char buffer[4096];
  while (read(fd, buffer, sizeof buffer) > 0) {
  }
  SHOW(mmap(nullptr, 25 << 20, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != MAP_FAILED);
}
