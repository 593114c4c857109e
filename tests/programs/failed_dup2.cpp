// A dup2 that fails leaves its target sharing the position.
#include "tests/programs/observe.h"

int main() {
  const int fd = open_data();
  const int copy = dup(fd);
  SHOW(dup2(77, copy));
  for (const int reader : {fd, copy, fd, copy}) show_read(reader, 1000);
}
