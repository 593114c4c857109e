// Included ahead of each test program that is built for musl or an old glibc. It has the functions that those
// lack, written as a program for them would, and what libstdc++ expects of glibc.
#pragma once

#include <features.h>
#ifndef __GLIBC__
#define __GLIBC_PREREQ(major, minor) 0
#include <bits/c++config.h>
#undef _GLIBCXX_HAVE_OBSOLETE_ISINF
#undef _GLIBCXX_HAVE_OBSOLETE_ISNAN
#define RTLD_DEEPBIND 0
#endif

#include <asm/unistd.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <limits.h>
#include <locale.h>
#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <time.h>
#include <unistd.h>

#ifndef SYS_close_range
#define SYS_close_range __NR_close_range
#endif
#ifndef MADV_FREE
#define MADV_FREE 8
#endif
#ifndef MADV_COLD
#define MADV_COLD 20
#define MADV_PAGEOUT 21
#endif
#ifndef SYS_openat2
#define SYS_openat2 __NR_openat2
#endif

#if !__GLIBC_PREREQ(2, 34)
inline int close_range(unsigned first, unsigned last, int flags) {
  return static_cast<int>(syscall(SYS_close_range, first, last, flags));
}
inline void closefrom(int first) { close_range(static_cast<unsigned>(first), UINT_MAX, 0); }
#endif

#if !__GLIBC_PREREQ(2, 26)
#define preadv2(fd, pieces, count, offset, flags) \
  syscall(__NR_preadv2, fd, pieces, count, static_cast<long>(offset), 0L, flags)
#endif

#if defined(__GLIBC__) && !__GLIBC_PREREQ(2, 30)
inline pid_t gettid() { return static_cast<pid_t>(syscall(SYS_gettid)); }
#define _Fork() static_cast<pid_t>(syscall(SYS_fork))
#endif

#if defined(__GLIBC__) && !__GLIBC_PREREQ(2, 27)
#define F_OFD_SETLK 37
#define MADV_WIPEONFORK 18
#define MCL_ONFAULT 4
#define MAP_FIXED_NOREPLACE 0x100000
#define memfd_create(name, flags) static_cast<int>(syscall(__NR_memfd_create, name, flags))
#define copy_file_range(...) syscall(__NR_copy_file_range, __VA_ARGS__)
#endif

#if defined(__GLIBC__) && !__GLIBC_PREREQ(2, 28)
using thrd_t = pthread_t;
#define thrd_create(thread, work, argument)                                                             \
  pthread_create(thread, nullptr, reinterpret_cast<void* (*)(void*)>(reinterpret_cast<void*>(+(work))), \
                 argument)
inline int thrd_join(thrd_t thread, int* result) {
  void* returned = nullptr;
  const int error = pthread_join(thread, &returned);
  if (result != nullptr) *result = static_cast<int>(reinterpret_cast<long>(returned));
  return error;
}
#endif

#if !__GLIBC_PREREQ(2, 27)
#define pkey_mprotect(...) syscall(__NR_pkey_mprotect, __VA_ARGS__)
#endif

#ifndef __GLIBC__
using __locale_t = locale_t;
#define sysv_signal signal
// libstdc++ takes this name to mean that there are threads.
extern "C" [[gnu::weak]] int __pthread_key_create(pthread_key_t* key, void (*end)(void*)) {
  return pthread_key_create(key, end);
}
#define READSHIM_NEXT(Result, alias, name, parameters, arguments)                               \
  extern "C" [[gnu::weak]] Result alias parameters {                                            \
    static auto* const kNext = reinterpret_cast<Result(*) parameters>(dlsym(RTLD_NEXT, #name)); \
    return kNext arguments;                                                                     \
  }
READSHIM_NEXT(void*, __libc_malloc, malloc, (size_t size), (size))
READSHIM_NEXT(void*, __libc_calloc, calloc, (size_t count, size_t size), (count, size))
READSHIM_NEXT(size_t, __strftime_l, strftime_l,
              (char* text, size_t size, const char* format, const tm* time, locale_t locale),
              (text, size, format, time, locale))
// musl has glibc's table of characters, but not its names.
enum {
  _ISupper = 0x100,
  _ISlower = 0x200,
  _ISalpha = 0x400,
  _ISdigit = 0x800,
  _ISxdigit = 0x1000,
  _ISspace = 0x2000,
  _ISprint = 0x4000,
  _ISgraph = 0x8000,
  _ISblank = 1,
  _IScntrl = 2,
  _ISpunct = 4,
  _ISalnum = 8
};
#endif
