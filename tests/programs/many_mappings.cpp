// Maps and unmaps one page 100,000 times, touching 200 different ones.
#include "tests/programs/observe.h"

int main() {
  const int fd = open_data();
  for (long i = 0; i < 100'000; ++i) {
    auto* map = static_cast<volatile char*>(mmap(nullptr, 4096, PROT_READ, MAP_SHARED, fd, i % 200 * 4096));
    if (map[0] == 0) return 1;
    munmap(const_cast<char*>(map), 4096);
  }
}
