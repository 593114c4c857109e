// The least that a preloaded library could do to serve pread from a mapping: one lookup and one copy. It is a
// floor for the benchmarks, and is safe only for programs whose files do not change while they are open.
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cstring>

namespace {

struct Mapping {
  const char* base = nullptr;
  std::atomic<size_t> size{0};
};
std::array<Mapping, 1024> mappings;

[[gnu::noinline]] ssize_t map_and_read(int fd, void* buffer, size_t length, off_t offset) {
  struct stat status {};
  if (static_cast<size_t>(fd) < mappings.size() && mappings[fd].size == 0 && fstat(fd, &status) == 0) {
    if (void* base = mmap(nullptr, status.st_size, PROT_READ, MAP_SHARED, fd, 0); base != MAP_FAILED) {
      mappings[fd].base = static_cast<const char*>(base);
      mappings[fd].size = status.st_size;
    }
  }
  return syscall(SYS_pread64, fd, buffer, length, offset);
}

}  // namespace

extern "C" {

ssize_t pread(int fd, void* buffer, size_t length, off_t offset) {
  if (static_cast<size_t>(fd) >= mappings.size() || offset + length > mappings[fd].size)
    return map_and_read(fd, buffer, length, offset);
  const char* from = mappings[fd].base + offset;
  if (length == 64) {
    memcpy(buffer, from, 64);
  } else {
    memcpy(buffer, from, length);
  }
  return static_cast<ssize_t>(length);
}

[[gnu::alias("pread")]] ssize_t pread64(int fd, void* buffer, size_t length, off_t offset);

int close(int fd) {
  if (static_cast<size_t>(fd) < mappings.size()) mappings[fd].size = 0;
  return static_cast<int>(syscall(SYS_close, fd));
}
}
