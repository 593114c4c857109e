// Each way to prefetch, where it succeeds and where it fails. Only the file "unused" is never looked at.
#include "shim/abi/kernel.h"
#include "tests/programs/observe_mappings.h"

int main() {
  using readshim::abi::kMadvPopulateRead;
  const int fd = open_data();
  const long pages = kSize / kPage;
  SHOW(posix_fadvise(fd, 0, 0, POSIX_FADV_WILLNEED));
  SHOW(posix_fadvise(fd, 0, -1, POSIX_FADV_WILLNEED));
  SHOW(posix_fadvise(fd, -1, 1, POSIX_FADV_WILLNEED));
  SHOW(readahead(fd, 0, kSize));
  SHOW(readahead(fd, 0, SIZE_MAX));
  SHOW(syscall(SYS_readahead, fd, kPage, kPage));
  for (const int other : {open("data", O_WRONLY), open("data", O_PATH), open(".", O_RDONLY), 99}) {
    SHOW(posix_fadvise(other, 0, 0, POSIX_FADV_WILLNEED));
    SHOW(readahead(other, 0, kSize));
  }

  char* arena = make_arena(3 * pages);
  char* map = map_read_only(fd, 2 * pages * kPage, 0, MAP_FIXED | MAP_POPULATE, arena);
  const auto prefetch = [&](long first, long count) {
    for (const int hint : {MADV_WILLNEED, kMadvPopulateRead})
      SHOW(madvise(map + first * kPage, count * kPage, hint));
  };
  prefetch(0, pages);
  prefetch(0, 2 * pages);  // past the end of the file
  SHOW(madvise(map + 1, kPage, MADV_WILLNEED));
  mprotect(map + 2 * kPage, kPage, PROT_NONE);
  prefetch(0, 8);
  munmap(map + 10 * kPage, kPage);
  prefetch(8, 8);
  SHOW(contents(map, 2 * pages));

  map = map_read_only(fd, pages * kPage);
  char* own =
      static_cast<char*>(mmap(nullptr, 4 * kPage, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_POPULATE, fd, 0));
  pwrite(open("data", O_WRONLY), "new", 3, kPage);
  SHOW(contents(own, 4));  // which were copied before the write
  truncate("data", 8 * kPage);
  prefetch(0, pages);
  SHOW(contents(map, pages));

  const int unused = open("../unused", O_RDONLY);
  const off_t size = lseek(unused, 0, SEEK_END);
  SHOW(posix_fadvise(unused, 0, 0, POSIX_FADV_WILLNEED));
  SHOW(readahead(unused, 0, size));
  map = map_read_only(unused, size, 0, MAP_POPULATE);
  SHOW(madvise(map, size, MADV_WILLNEED));
}
