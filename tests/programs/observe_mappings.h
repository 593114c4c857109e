// For programs that look at their own file mappings.
#pragma once

#include <csetjmp>

#include "tests/programs/observe.h"

inline const long kPage = sysconf(_SC_PAGESIZE);

// The tests run each program with private mappings, and with SHARE set for shared ones.
inline int sharing() { return getenv("SHARE") != nullptr ? MAP_SHARED : MAP_PRIVATE; }

inline char* map_read_only(int fd, size_t length, off_t offset = 0, int flags = 0, void* address = nullptr) {
  return static_cast<char*>(mmap(address, length, PROT_READ, sharing() | flags, fd, offset));
}

// What `look` returns, or 1000 plus the signal that it raises.
template <class Look>
long or_signal(Look look) {
  static sigjmp_buf way_out;
  for (const int number : {SIGSEGV, SIGBUS}) signal(number, [](int raised) { siglongjmp(way_out, raised); });
  const int raised = sigsetjmp(way_out, 1);
  return raised != 0 ? 1000 + raised : look();
}

// Of every byte of these pages, and of the signals that any raise.
inline long contents(const char* start, long pages) {
  uint32_t sum = 0;
  for (long page = 0; page < pages; ++page)
    sum = sum * 31 + static_cast<uint32_t>(or_signal([&] { return checksum(start + page * kPage, kPage); }));
  return sum;
}

inline long store(char* address) {
  return or_signal([&] {
    *static_cast<volatile char*>(address) = 7;
    return 0L;
  });
}

// Far below the kernel's own choices, so that nothing else is put in a hole that the program makes here.
inline char* make_arena(long pages) {
  return static_cast<char*>(mmap(reinterpret_cast<void*>(0x2000'0000'0000), pages * kPage, PROT_NONE,
                                 MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
}
