// What a program can see of its prefaults: their errors, and the private copies that they make or meet.
#include "shim/abi/kernel.h"
#include "tests/programs/inline.h"

int main() {
  using readshim::abi::kMadvPopulateRead;
  const long page = sysconf(_SC_PAGESIZE);
  const int fd = open_data(O_RDWR);
  const auto map = [&](long length, int protection, int flags) {
    return static_cast<char*>(mmap(nullptr, length, protection, flags, fd, 0));
  };
  char* snapshot = map(4 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_POPULATE);
  char* own = map(4 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE);
  char* shared = map(2 * kSize, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_POPULATE);
  own[page] = 0;
  shared[2 * page] = 0;
  mprotect(own, 4 * page, PROT_READ);
  for (char* start : {snapshot, own, shared}) {
    SHOW(madvise(start, 4 * page, kMadvPopulateRead));
    SHOW(mlock(start, 4 * page));
    SHOW(checksum(start, 4 * page));
    SHOW(madvise(start, page, MADV_DONTNEED));  // refused while it is locked
    SHOW(munlock(start, 4 * page));
  }
  SHOW(madvise(shared, 2 * kSize, kMadvPopulateRead));  // past the end of the file
  SHOW(mlock(shared, 2 * kSize));
  SHOW(munlockall());
  mprotect(shared, page, PROT_NONE);
  SHOW(madvise(shared, page, kMadvPopulateRead));
  // Other memory takes the mapping's place, by a call that passes libc by.
  inline_call(SYS_mmap, shared, page, PROT_READ | PROT_WRITE, MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  shared[0] = 7;
  SHOW(mlock(shared, page));
  SHOW(checksum(shared, page));
}
