// More mappings than the shim keeps copies of, and calls on parts of them when it can split none.
#include "tests/programs/observe_mappings.h"

int main() {
  constexpr long kMappings = 4200;
  const int fd = open_data();
  char* arena = make_arena(kMappings * 3);
  for (long i = 0; i < kMappings; ++i)
    map_read_only(fd, 3 * kPage, i % 71 * kPage, MAP_FIXED, arena + i * 3 * kPage);
  SHOW(munmap(arena + kPage, kPage));
  map_read_only(fd, 3 * kPage);
  SHOW(mprotect(arena + 4 * kPage, kPage, PROT_NONE));
  SHOW(madvise(arena + 6 * kPage, 60 * kPage, MADV_DONTNEED));
  SHOW(contents(arena, 70));
  SHOW(contents(arena + (kMappings - 1) * 3 * kPage, 3));
}
