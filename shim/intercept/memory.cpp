// Mappings, and hints to the page cache.
#include <sys/mman.h>
#include <sys/resource.h>

#include <cerrno>
#include <cstdarg>

#include "shim/base/libc.h"
#include "shim/base/sys.h"
#include "shim/core/hints.h"
#include "shim/core/mappings.h"
#include "shim/core/numbers.h"
#include "shim/intercept/intercept.h"

namespace readshim::shim {
namespace {

// The posix_ functions return the error and leave errno alone.
template <class Handle, class Real>
int with_posix_errors(Handle handle, Real real) {
  const int saved_errno = errno;
  const long result = handle([&](auto... arguments) {
    const int error = real(arguments...);
    if (error != 0) errno = error;
    return error == 0 ? 0 : -1;
  });
  const int error = result == 0 ? 0 : errno;
  errno = saved_errno;
  return error;
}

}  // namespace

INTERCEPT(void*, mmap, (void* address, size_t length, int protection, int flags, int fd, off_t offset)) {
  fd = hide_own(fd);
  return reinterpret_cast<void*>(
      handle_mmap({address, length, protection, flags, fd, offset}, [&](int given) {
        return reinterpret_cast<long>(real_mmap()(address, length, protection, given, fd, offset));
      }));
}
INTERCEPT_ALIAS(mmap, mmap64)

INTERCEPT(int, munmap, (void* address, size_t length)) {
  return static_cast<int>(handle_munmap(address, length, [&] { return real_munmap()(address, length); }));
}

INTERCEPT(void*, mremap, (void* address, size_t length, size_t new_length, int flags, ...)) {
  VARIADIC_ARGUMENT(void*, target, flags);
  return reinterpret_cast<void*>(handle_mremap(address, length, new_length, flags, target, [&] {
    return reinterpret_cast<long>(real_mremap()(address, length, new_length, flags, target));
  }));
}

INTERCEPT(int, mprotect, (void* address, size_t length, int protection)) {
  // musl takes an address within a page, which the kernel and glibc refuse.
  if (const size_t into_page = reinterpret_cast<uint64_t>(address) % sys::page_size();
      into_page != 0 && libc().is_musl()) {
    address = static_cast<char*>(address) - into_page;
    length += into_page;
  }
  return static_cast<int>(handle_mprotect(address, length, protection,
                                          [&] { return real_mprotect()(address, length, protection); }));
}

INTERCEPT(int, pkey_mprotect, (void* address, size_t length, int protection, int key)) {
  return static_cast<int>(handle_pkey_mprotect(address, length, protection, key, [&] {
    return real_pkey_mprotect()(address, length, protection, key);
  }));
}

INTERCEPT(int, remap_file_pages, (void* address, size_t length, int protection, size_t page, int flags)) {
  return static_cast<int>(handle_other_change(
      kAllAddresses, [&] { return real_remap_file_pages()(address, length, protection, page, flags); }));
}

INTERCEPT_SINCE(2.43, int, mseal, (void* address, size_t length, unsigned long flags)) {
  return static_cast<int>(
      handle_other_change(pages_at(address, length), [&] { return real_mseal()(address, length, flags); }));
}

INTERCEPT_SINCE(2.36, ssize_t, process_madvise,
                (int fd, const void* ranges, size_t count, int hint, unsigned flags)) {
  fd = hide_own(fd);
  return handle_other_change(kAllAddresses,
                             [&] { return real_process_madvise()(fd, ranges, count, hint, flags); });
}

INTERCEPT(int, msync, (void* address, size_t length, int flags)) {
  return static_cast<int>(
      handle_msync(address, length, flags, [&] { return real_msync()(address, length, flags); }));
}

INTERCEPT(int, mlock, (const void* address, size_t length)) {
  return static_cast<int>(handle_mlock(address, length, 0, [&] { return real_mlock()(address, length); }));
}

INTERCEPT(int, mlock2, (const void* address, size_t length, unsigned flags)) {
  return static_cast<int>(
      handle_mlock(address, length, flags, [&] { return real_mlock2()(address, length, flags); }));
}

INTERCEPT(int, mlockall, (int flags)) {
  return static_cast<int>(handle_mlockall(flags, [&] { return real_mlockall()(flags); }));
}

INTERCEPT(int, munlock, (const void* address, size_t length)) {
  return static_cast<int>(handle_split(address, length, [&] { return real_munlock()(address, length); }));
}

INTERCEPT(int, munlockall, ()) {
  return static_cast<int>(handle_munlockall([] { return real_munlockall()(); }));
}

INTERCEPT(int, setrlimit, (int resource, const rlimit* limit)) {
  before_limit_is_set(resource, limit);
  return real_setrlimit()(resource, limit);
}
INTERCEPT_ALIAS(setrlimit, setrlimit64)

INTERCEPT(int, prlimit, (pid_t pid, int resource, const rlimit* limit, rlimit* previous)) {
  before_limit_is_set(resource, limit);
  return real_prlimit()(pid, resource, limit, previous);
}
INTERCEPT_ALIAS(prlimit, prlimit64)

INTERCEPT(int, madvise, (void* address, size_t length, int hint)) {
  return static_cast<int>(handle_madvise(address, length, hint, [](void* from, size_t size, int given) {
    return real_madvise()(from, size, given);
  }));
}

INTERCEPT(int, posix_madvise, (void* address, size_t length, int hint)) {
  return with_posix_errors(
      [&](RealMemoryHint real) { return handle_madvise(address, length, hint, real); },
      [](void* from, size_t size, int given) { return real_posix_madvise()(from, size, given); });
}

INTERCEPT(int, posix_fadvise, (int fd, off_t offset, off_t length, int hint)) {
  fd = hide_own(fd);
  return with_posix_errors(
      [&](RealHint real) { return handle_fadvise(fd, offset, length, hint, real); },
      [&](off_t from, off_t size, int given) { return real_posix_fadvise()(fd, from, size, given); });
}
INTERCEPT_ALIAS(posix_fadvise, posix_fadvise64)

INTERCEPT(ssize_t, readahead, (int fd, off_t offset, size_t length)) {
  fd = hide_own(fd);
  return handle_readahead(fd, offset, length, [&](off_t from, off_t size, int) {
    return real_readahead()(fd, from, static_cast<size_t>(size));
  });
}

}  // namespace readshim::shim
