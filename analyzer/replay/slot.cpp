#include "analyzer/replay/slot.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

#include "analyzer/base/error.h"
#include "analyzer/base/machine.h"
#include "analyzer/base/text.h"
#include "shim/abi/policy.h"

namespace readshim {

void require(bool condition, const char* action, const char* path) {
  if (condition) return;
  fmt::print(stderr, "cannot {} '{}': {}\n", action, printable(path), describe_errno());
  _exit(1);
}

void Slot::prepare(const char* path, Opening opening, const Manner& manner) {
  path_ = path;
  opening_ = opening;
  manner_ = manner;
  first_hints_.clear();
}

void Slot::open_file() {
  const std::lock_guard lock(opening_lock_);
  if (fd_ >= 0) return;
  const int direct = opening_.access == Access::direct && !manner_.maps_reads ? O_DIRECT : 0;
  // It was an ordinary file a moment ago. If it no longer is, the open must not wait, and nothing is read.
  const int fd = ::open(path_, O_RDONLY | O_NONBLOCK | O_NOCTTY | direct);
  struct stat status {};
  require(fd >= 0 && fstat(fd, &status) == 0, "open", path_);
  errno = EINVAL;
  require(S_ISREG(status.st_mode) || S_ISBLK(status.st_mode), "replay", path_);
  // Under O_NONBLOCK, some kernels have a ring refuse any read that would wait for the device.
  if (manner_.queue == Manner::Queue::ring) require(fcntl(fd, F_SETFL, direct) == 0, "open", path_);
  size_ = static_cast<uint64_t>(S_ISBLK(status.st_mode) ? lseek(fd, 0, SEEK_END) : status.st_size);
  if (opening_.access == Access::mapped ? !manner_.reads_touches && size_ > 0
                                        : manner_.maps_reads && size_ >= abi::Rule{}.min_size) {
    void* mapping = mmap(nullptr, size_, PROT_READ, MAP_SHARED, fd, 0);
    require(mapping != MAP_FAILED, "map", path_);
    mapping_ = static_cast<unsigned char*>(mapping);
  }
  if (opening_.advice != POSIX_FADV_NORMAL) advise(fd, {0, opening_.advice, 0, 0, Step::fadvise});
  for (const Step hint : first_hints_) advise(fd, hint);
  fd_.store(fd, std::memory_order_release);
}

uint64_t Slot::use(Step step, unsigned char* buffer) const {
  if (mapping_ != nullptr) {
    const uint64_t offset = std::min<uint64_t>(step.offset, size_);
    return use_bytes(mapping_ + offset, std::min<uint64_t>(step.length, size_ - offset));
  }
  const ssize_t got = pread(fd(), buffer, step.length, static_cast<off_t>(step.offset));
  require(got >= 0, "read", path_);
  return use_bytes(buffer, static_cast<uint64_t>(got));
}

// An arm that maps nothing has only the file to open.
void Slot::warm(Step step) {
  open();
  if (mapping_ == nullptr && !manner_.shim_maps) return;
  alignas(kScriptPage) std::array<unsigned char, kScriptPage> page;  // NOLINT(*-member-init): only written
  // One byte faults the page in, and leaves the rest of it out of the processor's caches.
  step.length = opening_.access == Access::direct && mapping_ == nullptr ? kScriptPage : 1;
  [[maybe_unused]] const volatile uint64_t sum = use(step, page.data());
}

void Slot::advise_mapping(int advice, uint64_t offset, uint64_t length) const {
  const uint64_t first = offset / page_size() * page_size();
  if (first < size_)
    madvise(mapping_ + first, (length != 0 ? std::min(offset + length, size_) : size_) - first, advice);
}

// From NORMAL to WILLNEED, the hints have the same numbers in both calls.
void Slot::advise(int fd, Step hint) const {
  const auto advice = static_cast<int>(hint.argument);
  const uint64_t length = hint.length * (hint.action == Step::madvise ? kScriptPage : 1);
  if (hint.action == Step::madvise) {
    if (mapping_ != nullptr) return advise_mapping(advice, hint.offset, length);
    if (advice > POSIX_FADV_WILLNEED) return;
  } else if (mapping_ != nullptr && opening_.access != Access::mapped) {
    if (advice <= POSIX_FADV_SEQUENTIAL) advise_mapping(advice, 0, 0);
    // A page cannot leave the cache while it is mapped.
    if (advice == POSIX_FADV_DONTNEED) advise_mapping(MADV_DONTNEED, hint.offset, length);
  }
  posix_fadvise(fd, static_cast<off_t>(hint.offset), static_cast<off_t>(length), advice);
}

void Slot::close() {
  if (mapping_ != nullptr) munmap(mapping_, size_);
  mapping_ = nullptr;
  if (const int fd = fd_.exchange(-1); fd >= 0) ::close(fd);
}

}  // namespace readshim
