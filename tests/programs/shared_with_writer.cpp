// One process reads while another appends, on one description. A read that moved the position past the end,
// even for a moment, would leave a hole in the file.
#include <algorithm>

#include "tests/programs/observe.h"

[[noreturn]] static void read_the_start_for_ever(int fd) {
  for (char buffer[4096];;) {
    lseek(fd, 0, SEEK_SET);
    for (int i = 0; i < 2; ++i) read(fd, buffer, sizeof buffer);
  }
}

int main() {
  const int fd = open_data(O_RDWR);
  show_read(fd, 1000);
  const pid_t reader = fork();
  if (reader == 0) read_the_start_for_ever(fd);
  for (int i = 0; i < 20'000; ++i) {
    lseek(fd, 0, SEEK_END);
    write(fd, "appended", 8);
  }
  kill_child(reader);
  wait(nullptr);
  const off_t size = lseek(fd, 0, SEEK_END);
  const char* content = map_file(fd, size, PROT_READ);
  SHOW(std::count(content, content + size, 0));
}
