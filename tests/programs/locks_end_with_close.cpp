// flock and OFD locks end at close, though a forked child lives on; and the file can be executed.
#include <sys/file.h>
#include <sys/stat.h>

#include "tests/programs/observe.h"

int main() {
  make_file("data", kSize);
  for (const bool by_flock : {true, false}) {
    const int fd = open("data", O_RDWR);
    SHOW(by_flock ? flock(fd, LOCK_EX) : lock_file(fd, F_WRLCK, F_OFD_SETLK));
    show_read(fd, 4096);
    const Helper locker([&] {
      close(fd);
      const int own = open("data", O_RDWR);
      SHOW(by_flock ? flock(own, LOCK_EX | LOCK_NB) : lock_file(own, F_WRLCK, F_OFD_SETLK));
    });
    close(fd);
    locker.run();
  }
  chmod("data", 0700);
  SHOW(execl("data", "data", nullptr));
}
