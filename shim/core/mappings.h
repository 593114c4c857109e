// The program's calls that make, move and end mappings.
#pragma once

#include <sys/mman.h>
#include <sys/resource.h>

#include <cstddef>
#include <cstdint>

#include "shim/base/function_ref.h"
#include "shim/files/mapping_table.h"

namespace readshim::shim {

struct MapRequest {
  void* address;
  size_t length;
  int protection;
  int flags;
  int fd;
  int64_t offset;

  bool is_shared() const { return (flags & MAP_TYPE) != MAP_PRIVATE; }
  bool is_writable() const { return (protection & PROT_WRITE) != 0; }
};

// `real` takes the flags, which --touch exact, `preread` and `no-prefetch` may change.
long handle_mmap(const MapRequest& request, FunctionRef<long(int flags)> real);
long handle_munmap(void* address, size_t length, RealCall real);
long handle_mremap(void* address, size_t length, size_t new_length, int flags, void* target, RealCall real);
long handle_mprotect(void* address, size_t length, int protection, RealCall real);
// A signal handler has no access to memory under a protection key, and nor has a system call that it makes.
inline READSHIM_INHERITED std::atomic<bool> has_protection_keys{false};
long handle_pkey_mprotect(void* address, size_t length, int protection, int key, RealCall real);
long handle_msync(void* address, size_t length, int flags, RealCall real);
// A call that keeps the pages of these bytes, but may split a mapping at their ends.
long handle_split(const void* address, size_t length, RealCall real);
// A call that may fault in the pages of `range`.
long handle_prefault(Range range, RealCall real);
// Rare calls that change a mapping, and that a copy could not stand in for.
long handle_other_change(Range range, RealCall real);

long handle_mlockall(int flags, RealCall real);
long handle_munlockall(RealCall real);
long handle_mlock(const void* address, size_t length, unsigned flags, RealCall real);

// A limit on address space or data is the program's to use up.
void before_limit_is_set(int resource, const rlimit* limit);

// The whole pages of a range, or nothing if the kernel will refuse its address.
Range pages_at(const void* address, size_t length);
// Whether the range holds any of the program's file mappings. Quick when it does not.
bool has_file_mappings(Range range);
// The same for those that `preread` has replaced, which are known also when nothing is logged.
bool has_copies(Range range);
struct LoggedCall;
// Logs the call once for each file mapping in the range.
void log_for_mappings(const Lock& lock, Range range, const LoggedCall& call);

}  // namespace readshim::shim
