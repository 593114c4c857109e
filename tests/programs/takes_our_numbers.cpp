// The program closes, and then dup2s onto, every number that the shim or libunwind might hold.
#include "tests/programs/observe.h"

int main() {
  const int fd = open_data(O_RDWR);
  show_read(fd, 1000);
  map_file(fd, 4096, PROT_READ);
  long closed = 0;
  for (int number = fd + 1; number < 1024; ++number)
    closed += close(number) == 0 || fcntl(number, F_GETFD) >= 0 ? 1 : 0;
  SHOW(closed);
  const int victim = open("victim", O_RDWR | O_CREAT, 0600);
  pwrite(victim, "0123456789", 10, 0);
  for (int number = victim + 1; number < 1000; ++number) dup2(victim, number);
  long total = 0;
  char byte = 0;
  for (int i = 0; i < 2000; ++i) total += pread(fd, &byte, 1, i * 499L) + byte;
  SHOW(total);
  SHOW(lseek(victim, 0, SEEK_CUR));
  show_pread(victim, 100'000, 0);
}
