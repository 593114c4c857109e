// A huge file under RLIMIT_AS must leave the address space to the program.
#include <sys/resource.h>

#include "tests/programs/observe.h"

int main() {
  const int fd = open_data();
  truncate("data", 600L << 20);
  show_pread(fd, 4096, 0);
  const int again = open("data", O_RDONLY);
  show_pread(again, 4096, 0);
  const rlimit limit{1L << 30, 1L << 30};
  setrlimit(RLIMIT_AS, &limit);
  show_pread(again, 4096, 8192);
  SHOW(malloc(700L << 20) != nullptr);
}
