// Forks while other threads open, read and close.
#include <atomic>

#include "tests/programs/observe.h"

int main() {
  make_file("data", kSize);
  std::atomic<int> started{0};
  std::atomic<bool> done{false};
  std::atomic<long> wrong{0};
  const auto read_once = [&] {
    const int fd = open("data", O_RDONLY);
    char byte = 0;
    wrong += pread(fd, &byte, 1, 9999) == 1 && byte == byte_at(9999) ? 0 : 1;
    close(fd);
  };
  in_threads(3, [&] {
    if (started++ > 0) {
      while (!done) read_once();
      return;
    }
    for (int i = 0; i < 40; ++i) {
      wrong += in_child([&] {
        read_once();
        _exit(wrong > 0 ? 1 : 0);
      });
    }
    done = true;
  });
  SHOW(wrong.load());
}
