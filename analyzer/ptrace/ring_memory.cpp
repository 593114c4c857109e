#include "analyzer/ptrace/ring_memory.h"

#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstring>

#include "analyzer/base/file.h"
#include "analyzer/base/optional_calls.h"
#include "analyzer/ptrace/tracee.h"

namespace readshim::outside {

RingMemory::RingMemory(pid_t process, int fd, uint64_t inode, uint64_t offset, uint64_t address,
                       uint64_t length)
    : address_(address), length_(length) {
  static const bool kMayCopy = may_call(std::vector<long>{SYS_pidfd_open, SYS_pidfd_getfd});
  if (!kMayCopy) return;
  const File owner(static_cast<int>(syscall(SYS_pidfd_open, process, 0)));
  const File ring(static_cast<int>(syscall(SYS_pidfd_getfd, owner.fd(), fd, 0)));
  // That is the first thread's descriptor, and the caller may have a table of its own.
  if (struct stat status{}; fstat(ring.fd(), &status) != 0 || status.st_ino != inode) return;
  void* memory = mmap(nullptr, length, PROT_READ, MAP_SHARED, ring.fd(), static_cast<off_t>(offset));
  if (memory != MAP_FAILED) ours_.reset(memory, [length](void* mapped) { munmap(mapped, length); });
}

bool RingMemory::read(pid_t thread, uint64_t offset, void* buffer, size_t length) const {
  if (!ours_) return address_ != 0 && read_memory(thread, address_ + offset, buffer, length);
  if (offset + length > length_) return false;
  const char* from = static_cast<const char*>(ours_.get()) + offset;
  // The kernel moves a queue's head or tail while we look, and what lies before the tail must be read after
  // it.
  if (length == sizeof(uint32_t)) {
    *static_cast<uint32_t*>(buffer) =
        __atomic_load_n(reinterpret_cast<const uint32_t*>(from), __ATOMIC_ACQUIRE);
  } else {
    std::memcpy(buffer, from, length);
  }
  return true;
}

}  // namespace readshim::outside
