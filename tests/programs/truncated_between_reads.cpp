// Another process cuts the file to mid-page and to nothing, and regrows it.
#include "tests/programs/observe.h"

int main() {
  const int fd = open_data();
  const int other = open("data", O_RDONLY);
  for (const off_t size : {700'001L, 8192L, 0L}) {
    const Helper cutter([&] { truncate("data", size); });
    lseek(fd, 0, SEEK_SET);
    show_read(fd, 4096);
    show_pread(other, 4096, 0);
    cutter.run();
    show_read_to_end(fd);
    show_pread(other, 9000, 699'000);
    in_child([] { make_file("data", kSize); });
    show_pread(other, 9000, 699'000);
  }
}
