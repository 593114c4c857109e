// A private writable mapping, whose stores are the process's own until it discards them.
#include "tests/programs/observe_mappings.h"

int main() {
  const long pages = kSize / kPage + 1;
  const int fd = open_data();
  const auto map_to_store = [&](long first, int flags = 0) {
    return static_cast<char*>(
        mmap(nullptr, kSize - first * kPage, PROT_READ | PROT_WRITE, MAP_PRIVATE | flags, fd, first * kPage));
  };
  char* header = map_read_only(fd, kSize);
  char* map = map_to_store(0);
  for (const long page : {0L, 5L, 6L, 40L, pages - 1}) SHOW(store(map + page * kPage + 200));
  char* second = map_to_store(3, MAP_POPULATE);
  SHOW(contents(map, pages));
  SHOW(contents(header, pages));
  SHOW(contents(second, pages - 3));

  SHOW(madvise(map + 5 * kPage, kPage, MADV_DONTNEED));
  for (const int hint : {MADV_PAGEOUT, MADV_WILLNEED, MADV_FREE, MADV_REMOVE})
    SHOW(madvise(map, 8 * kPage, hint));
  SHOW(msync(map, kSize, MS_SYNC));
  SHOW(contents(map, pages));
  SHOW(in_child([&] {
    SHOW(store(map + 9 * kPage));
    SHOW(madvise(map, kPage, MADV_DONTNEED));
    SHOW(contents(map, pages));
  }));
  SHOW(mprotect(map, 7 * kPage, PROT_READ));
  SHOW(store(map));
  SHOW(mprotect(map, 7 * kPage, PROT_READ | PROT_WRITE));
  SHOW(store(map + kPage));
  SHOW(contents(map, pages));

  store(second + kPage);
  SHOW(munmap(second + 20 * kPage, kSize - 23 * kPage));
  second = static_cast<char*>(mremap(second, 20 * kPage, (pages + 2) * kPage, MREMAP_MAYMOVE));
  SHOW(contents(second, pages + 2));
  SHOW(munmap(map, kSize));
  SHOW(munmap(header, kSize));
  SHOW(contents(map_to_store(0), pages));
  show_pread(fd, kSize, 0);
}
