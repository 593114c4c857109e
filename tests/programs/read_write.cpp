// Unaligned writes between reads on one descriptor; its flags; O_TMPFILE with a mode.
#include <sys/stat.h>

#include "tests/programs/observe.h"

int main() {
  const int fd = open_data(O_RDWR);
  for (int i = 0; i < 20; ++i) {
    show_read(fd, 777);
    SHOW(write(fd, "unaligned", 9));
    SHOW(pwrite(fd, "ahead", 5, lseek(fd, 0, SEEK_CUR) + 100));
  }
  SHOW(fcntl(fd, F_GETFL));
  const int nameless = open(".", O_TMPFILE | O_RDWR, 0640);
  struct stat status {};
  SHOW(fstat(nameless, &status) == 0 ? status.st_mode : 0);
  SHOW(fcntl(nameless, F_GETFL));
}
