// The process changes the file by a store, which no call announces.
#include "tests/programs/observe.h"

int main() {
  const int fd = open_data();
  show_read(fd, 4096);
  char* map = map_file(open("data", O_RDWR), kSize, PROT_READ | PROT_WRITE);
  show_read(fd, 100);
  map[5000] = 'x';
  show_read(fd, 4096);
}
