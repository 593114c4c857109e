// Threads, and then processes, read one position at once. Each byte goes to exactly one.
#include <atomic>
#include <numeric>

#include "tests/programs/observe.h"

int main() {
  const int fd = open_data();
  auto* totals = static_cast<std::atomic<long>*>(
      mmap(nullptr, 4096, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0));
  const auto drain = [&] {
    unsigned char buffer[1000];
    for (ssize_t got = 0; (got = read(fd, buffer, sizeof buffer)) > 0;) {
      totals[0] += got;
      totals[1] += std::accumulate(buffer, buffer + got, 0L);
    }
  };
  in_threads(4, drain);
  SHOW(totals[0] + totals[1] * 10'000'000);
  lseek(fd, 0, SEEK_SET);
  for (int i = 0; i < 3; ++i) {
    if (fork() != 0) continue;
    drain();
    _exit(0);
  }
  while (wait(nullptr) > 0) {
  }
  SHOW(totals[0] + totals[1] * 10'000'000);
  SHOW(lseek(fd, 0, SEEK_CUR));
}
