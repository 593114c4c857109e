// Making a mapping drops no fcntl lock and takes no descriptor number. A mapping keeps a flock until it goes.
#include <sys/file.h>

#include "tests/programs/observe_mappings.h"

static void show_locked() {
  in_child([] { SHOW(lock_file(open("data", O_RDWR), F_WRLCK)); });
}

int main(int argc, char** argv) {
  if (argc > 1) {
    SHOW(contents(map_read_only(3, kSize), 9));
    show_locked();
    SHOW(lock_file(3, F_UNLCK));
    const Helper rival([] { SHOW(flock(open("data", O_RDONLY), LOCK_EX | LOCK_NB)); });
    const Helper later([] { SHOW(flock(open("data", O_RDONLY), LOCK_EX | LOCK_NB)); });
    const Helper last([] { SHOW(flock(open("data", O_RDONLY), LOCK_EX | LOCK_NB)); });
    const int fd = open("data", O_RDONLY);
    SHOW(flock(fd, LOCK_EX));
    char* map = map_read_only(fd, kSize);
    close(fd);
    rival.run();
    munmap(map, kSize);
    later.run();

    const int second = open("data", O_RDONLY);
    map = static_cast<char*>(mmap(nullptr, kSize, PROT_READ | PROT_WRITE, MAP_PRIVATE, second, 0));
    SHOW(flock(second, LOCK_EX));
    close(second);
    SHOW(mprotect(map, kSize, PROT_READ | PROT_WRITE));
    return last.run();
  }
  const int fd = open_data();
  SHOW(contents(map_read_only(fd, kSize), 9));
  SHOW(lock_file(fd, F_RDLCK));
  show_locked();
  SHOW(contents(map_read_only(open("data", O_RDONLY), kSize), 9));
  SHOW(lseek(fd, 0, SEEK_CUR));
  SHOW(dup(STDOUT_FILENO));
  for (int number = 890; number < 1000; ++number) dup2(STDOUT_FILENO, number);
  show_locked();
  for (int number = 890; number < 1000; ++number) close(number);
  execl(argv[0], argv[0], "again", nullptr);
}
