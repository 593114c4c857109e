// One thread dup2s onto the lowest free number while another opens handles on files.
#include <atomic>

#include "tests/programs/observe.h"

int main() {
  make_file("data", kSize);
  int files[200];
  for (int& fd : files) fd = open("data", O_RDONLY);
  const int zeros = open("/dev/zero", O_RDONLY);
  std::atomic<int> started{0};
  std::atomic<bool> done{false};
  std::atomic<long> wrong{0};
  in_threads(2, [&] {
    char byte = 0;
    if (started++ == 0) {
      while (started < 2) sched_yield();
      for (const int fd : files) wrong += pread(fd, &byte, 1, 99) == 1 && byte == byte_at(99) ? 0 : 1;
      done = true;
    }
    while (!done) wrong += dup2(zeros, zeros + 1) < 0 || close(zeros + 1) != 0 ? 1 : 0;
  });
  SHOW(wrong.load());
}
