// RLIMIT_FSIZE is too low for the trace to grow.
#include <sys/resource.h>

#include "tests/programs/observe.h"

int main() {
  const int fd = open_data();
  char byte = 0;
  long total = pread(fd, &byte, 1, 0);
  const rlimit limit{4096, 4096};
  setrlimit(RLIMIT_FSIZE, &limit);
  for (int i = 1; i < 3000; ++i) total += read(fd, &byte, 1) + byte;
  SHOW(total);
}
