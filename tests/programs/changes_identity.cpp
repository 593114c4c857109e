// Reads on after chdir, and after chroot and a change of user where those are allowed.
#include <sys/stat.h>

#include "tests/programs/observe.h"

int main() {
  const int fd = open_data();
  mkdir("jail", 0755);
  SHOW(chdir("jail"));
  show_read(open("../data", O_RDONLY), 1000);
  SHOW(chroot("."));
  SHOW(setuid(65'534));
  char byte = 0;
  long total = 0;
  for (int i = 0; i < 2000; ++i) total += read(fd, &byte, 1) + byte;
  SHOW(total);
  SHOW(in_child([&] { show_read(fd, 1000); }));
}
