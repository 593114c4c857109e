// So many inline calls that trapping them all would take far longer than making them.
#include "tests/programs/inline.h"

int main() {
  const int fd = open_data();
  show_read(fd, 1000);
  long sum = 0;
  for (int i = 0; i < 1'000'000; ++i) {
    char byte = 0;
    sum += (i % 1000 == 0 ? read(fd, &byte, 1) : inline_call(SYS_read, fd, &byte, 1)) + byte;
  }
  SHOW(sum);
  show_read(fd, 1000);
}
