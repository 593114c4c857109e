// O_NOATIME holds for every handle on the file.
#include <sys/stat.h>

#include "tests/programs/observe.h"

int main() {
  const int fd = open_data(O_RDONLY | O_NOATIME);
  const timespec times[] = {{1000, 0}, {0, UTIME_OMIT}};
  futimens(fd, times);
  show_read(fd, 4096);
  struct stat status {};
  SHOW(fstat(fd, &status) + status.st_atime);
}
