// splits_huge_pages FILE CALL: touches all of a mapped file, and then makes the call on the second page of
// each huge page. Exits with 77 if the kernel has mapped none.

#include <string_view>

#include "tests/programs/inline.h"

int main(int argc, char** argv) {
  if (argc < 3) return 0;
  const std::string_view call = argv[2];
  const long page = sysconf(_SC_PAGESIZE);
  const long huge = page / 8 * page;
  const int fd = open(argv[1], O_RDONLY);
  const long size = lseek(fd, 0, SEEK_END);
  auto* map = static_cast<char*>(mmap(nullptr, size, PROT_READ, MAP_SHARED, fd, 0));
  if (map == MAP_FAILED) return 77;
  madvise(map, size, MADV_HUGEPAGE);  // so that a fault on an uncached page fetches a huge one
  for (long at = 0; at < size; at += page) (void)*static_cast<volatile char*>(map + at);
  if (system("grep -q 'FilePmdMapped: *[1-9]' /proc/$PPID/smaps_rollup") != 0) return 77;
  if (call == "munlock" && mlock2(map, huge, MLOCK_ONFAULT) != 0) return 1;
  for (char* at = map + page; at < map + size; at += huge) {
    bool failed = false;
    if (call == "munmap") failed = munmap(at, page) != 0;
    if (call == "fixed")
      failed = mmap(at, page, PROT_READ, MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != at;
    if (call == "mremap") failed = mremap(at, 2 * page, page, 0) != at;
    if (call == "mprotect") failed = mprotect(at, page, PROT_NONE) != 0;
    if (call == "dontneed") failed = madvise(at, page, MADV_DONTNEED) != 0;
    if (call == "cold") failed = madvise(at, page, MADV_COLD) != 0;
    if (call == "random") failed = madvise(at, page, MADV_RANDOM) != 0;
    if (call == "mlock") failed = mlock(at, page) != 0;
    if (call == "onfault") failed = mlock2(at, page, MLOCK_ONFAULT) != 0;
    if (call == "munlock") failed = munlock(at, page) != 0;
    if (failed) return 1;
  }
}
