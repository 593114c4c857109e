// The least that a preloaded library could do to log pread: each process maps a file in the folder "trace",
// and each call reads the cycle counter twice and stores eight bytes. It is a floor for the benchmarks, and
// knows only one thread.
#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdint>
#include <cstdio>

#include "shim/base/arch.h"

namespace {

constexpr size_t kRecords = 1 << 24;
uint64_t* records = nullptr;
size_t count = 0;
decltype(&pread) real_pread = nullptr;

void make_file() {
  char name[64];
  (void)snprintf(name, sizeof name, "trace/%lx", readshim::shim::arch::cycle_counter());
  int fd = open(name, O_RDWR | O_CREAT, 0600);
  if (fd < 0 && mkdir("trace", 0700) == 0) fd = open(name, O_RDWR | O_CREAT, 0600);
  if (ftruncate(fd, kRecords * sizeof *records) != 0) _exit(1);
  records = static_cast<uint64_t*>(mmap(nullptr, kRecords * sizeof *records, PROT_WRITE, MAP_SHARED, fd, 0));
  close(fd);
  madvise(records, 4096, MADV_RANDOM);  // or the first fault would read ahead
  records[0] = getpid();
  count = 1;
}

[[gnu::constructor]] void start() {
  make_file();
  pthread_atfork(nullptr, nullptr, make_file);
}

}  // namespace

extern "C" ssize_t pread(int fd, void* buffer, size_t length, off_t offset) {
  if (real_pread == nullptr) real_pread = reinterpret_cast<decltype(&pread)>(dlsym(RTLD_NEXT, "pread"));
  const uint64_t start = readshim::shim::arch::cycle_counter();
  const ssize_t result = real_pread(fd, buffer, length, offset);
  records[count++ % kRecords] = (readshim::shim::arch::cycle_counter() - start) << 40 | offset;
  return result;
}
