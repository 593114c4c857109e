#include "shim/core/copy_memory.h"

#include "shim/abi/kernel.h"
#include "shim/base/settings.h"
#include "shim/files/filter.h"

namespace readshim::shim {
namespace {

using abi::Reason;

// A file in memory keeps its content when its pages leave the page tables, so touches can be counted in it as
// they are in any file. And a later copy can read the original without touching this one.
bool must_count_touches() { return settings.touch == abi::TouchMode::exact; }

}  // namespace

// A fork meanwhile would share the pages that the device is filling.
Reason CopyMemory::allocate() {
  if (request_.is_writable() || must_count_touches()) return allocate_with_original();
  const int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | (length() < kHugePage ? MAP_POPULATE : 0);
  // Huge pages survive the move only if both addresses lie alike within one.
  if (!copy_.map(PROT_READ | PROT_WRITE, flags, -1, range_.begin % kHugePage)) return Reason::no_memory;
  if (length() >= kHugePage) copy_.advise(MADV_HUGEPAGE);
  copy_.advise(MADV_DONTFORK);
  return Reason::none;
}

Reason CopyMemory::allocate_with_original() {
  // The limit on the size of files holds for this one too, and raises SIGXFSZ.
  if (!may_call(abi::OptionalCall::memfd) || length() > sys::soft_limit(RLIMIT_FSIZE))
    return Reason::no_memory;
  const Lock lock;
  if (forks_under_way > 0 || !sys::may_make_descriptors(lock)) return Reason::busy;
  const auto fd = static_cast<int>(sys::call(SYS_memfd_create, "readshim", MFD_CLOEXEC));
  if (fd < 0) return fd == -EMFILE ? Reason::descriptor_limit : Reason::no_memory;
  const bool is_made =
      sys::call(SYS_ftruncate, fd, length()) == 0 &&
      original_.map(PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0) && original_.advise(MADV_DONTFORK) &&
      copy_.map(request_.protection, MAP_PRIVATE | (request_.flags & MAP_NORESERVE), fd, 0) &&
      copy_.advise(MADV_DONTFORK);
  sys::close(fd);
  return is_made ? Reason::none : Reason::no_memory;
}

// A core dump leaves out the pages of a mapped file, but for those that the program has stored to.
bool CopyMemory::make_like_a_mapping() const {
  if (!request_.is_writable()) copy_.advise(MADV_DONTDUMP);
  if (original() == nullptr) return copy_.protect(PROT_READ);
  original_.advise(MADV_DONTNEED);  // or its pages would count twice in the process's resident memory
  original_.advise(MADV_DONTDUMP);
  if (!must_count_touches()) copy_.advise(abi::kMadvPopulateRead);
  return original_.protect(PROT_READ);
}

bool CopyMemory::share_with_children() const {
  return copy_.advise(MADV_DOFORK) && (original() == nullptr || original_.advise(MADV_DOFORK));
}

void CopyMemory::hand_on() {
  copy_.hand_on();
  original_.hand_on();
}

}  // namespace readshim::shim
