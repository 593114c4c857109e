// fcntl locks outlive reads, dup2 onto any number, and exec.
#include "tests/programs/observe.h"

static void show_locked() {
  in_child([] { SHOW(lock_file(open("data", O_RDWR), F_WRLCK)); });
}

int main(int argc, char** argv) {
  if (argc > 1) {
    show_pread(3, 4096, 0);
    show_locked();
    return 0;
  }
  const int fd = open_data(O_RDWR);
  show_pread(fd, 4096, 0);
  SHOW(lock_file(fd, F_WRLCK));
  show_pread(fd, 4096, 4096);
  show_locked();
  const int second = open("data", O_RDONLY);
  show_read(second, 4096);
  for (int number = 890; number < 1000; ++number) dup2(STDOUT_FILENO, number);
  show_read(second, 4096);
  show_locked();
  execl(argv[0], argv[0], "again", nullptr);
}
