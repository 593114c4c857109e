// Another process writes under a lock; taking the lock must discard what was read ahead.
#include <sys/file.h>

#include "tests/programs/observe.h"

int main() {
  const int fd = open_data();
  const Helper writer([] {
    const int own = open("data", O_RDWR);
    lock_file(own, F_WRLCK);
    pwrite(own, "committed", 9, 4100);
  });
  show_read(fd, 4096);
  writer.run();
  SHOW(flock(fd, LOCK_SH));
  show_read(fd, 4096);
}
