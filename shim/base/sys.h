// Raw system calls. They return -errno, never touch errno, are not cancellation points, and reach no
// wrapper, ours or another library's.
#pragma once

#include <fcntl.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include <array>
#include <cerrno>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>
#include <type_traits>

#include "shim/abi/arithmetic.h"
#include "shim/base/arch.h"
#include "shim/base/lock.h"

namespace readshim::shim::sys {

template <class T>
long word(T value) {
  if constexpr (std::is_null_pointer_v<T>) {
    return 0;
  } else if constexpr (std::is_pointer_v<T>) {
    return reinterpret_cast<long>(value);
  } else {
    return static_cast<long>(value);
  }
}

// libc's syscall(). Once it is set, all calls are made from there: see dispatch.h.
inline READSHIM_INHERITED std::atomic<long (*)(long, ...)> gate{nullptr};
// A call that the program has asked for.
long call_as_asked(long number, const std::array<long, 6>& arguments);
// A call of the shim's own. One that has been forbidden fails with EOPNOTSUPP, and is not made.
long call_own(long number, long a, long b, long c, long d, long e, long f);
void forbid(long number);

template <class A = int, class B = int, class C = int, class D = int, class E = int, class F = int>
long call(long number, A a = 0, B b = 0, C c = 0, D d = 0, E e = 0, F f = 0) {
  return call_own(number, word(a), word(b), word(c), word(d), word(e), word(f));
}
inline constexpr auto kCall = [](auto... arguments) { return call(arguments...); };

// While one lives, the shim makes no descriptor. For the program's close_range, which could close it under
// us, and which may block for too long to hold the Lock.
struct NoNewDescriptors {
  NoNewDescriptors();
  ~NoNewDescriptors();
  NoNewDescriptors(const NoNewDescriptors&) = delete;
  NoNewDescriptors& operator=(const NoNewDescriptors&) = delete;
};
bool may_make_descriptors(const Lock& lock);

// Keep the Lock until the descriptor is closed or adopted: the program's dup2 onto its number waits for that.
inline int open(const Lock& lock, const char* path, int flags, mode_t mode = 0) {
  if (!may_make_descriptors(lock)) return -EAGAIN;
  return static_cast<int>(call(SYS_openat, AT_FDCWD, path, flags | O_CLOEXEC, mode));
}
inline void close(int fd) { call(SYS_close, fd); }
inline long seek(int fd, int64_t offset, int whence) { return call(SYS_lseek, fd, offset, whence); }
inline uint32_t pid() { return static_cast<uint32_t>(call(SYS_getpid)); }

// Null on failure.
inline char* map(void* address, size_t length, int protection, int flags, int fd = -1, uint64_t offset = 0) {
  const long result = call(SYS_mmap, address, length, protection, flags, fd, offset);
  return result < 0 ? nullptr : reinterpret_cast<char*>(result);
}
// Far from where the kernel puts the program's mappings, so that it fills no hole that the program has just
// made and is about to map over.
// That takes page tables of its own, which the shim's start does without: the program has made no hole yet.
inline READSHIM_INHERITED bool may_map_near = false;
char* map_apart(size_t length, int protection, int flags, int fd = -1, uint64_t offset = 0);
inline char* allocate(size_t length) {
  return map_apart(length, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE);
}
inline void unmap(void* address, size_t length) { call(SYS_munmap, address, length); }

inline uint64_t soft_limit(int resource) {
  rlimit limit{RLIM_INFINITY, RLIM_INFINITY};
  call(SYS_prlimit64, 0, resource, nullptr, &limit);
  return limit.rlim_cur;
}

// Under `ulimit -v` or `ulimit -d`, whatever the shim maps the program cannot allocate.
inline bool is_memory_limited() {
  return soft_limit(RLIMIT_AS) != RLIM_INFINITY || soft_limit(RLIMIT_DATA) != RLIM_INFINITY;
}

inline uint64_t page_size() { return getauxval(AT_PAGESZ); }

// Empty on failure.
std::string_view current_folder(std::span<char> buffer);
std::string_view path_of(int fd, std::span<char> buffer);

// Whether the aligned word at this address can be read.
bool is_readable(const void* address);

// Turns a raw result into libc's convention, and back.
inline long to_libc(long result) {
  if (result >= 0) return result;
  errno = static_cast<int>(-result);
  return -1;
}
inline long from_libc(long result) { return result < 0 ? -errno : result; }

}  // namespace readshim::shim::sys

namespace readshim::shim {

using abi::round_down;
using abi::round_up;

}  // namespace readshim::shim
