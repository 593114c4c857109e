// Opening, duplicating and closing descriptors.
#include <dirent.h>
#include <fcntl.h>
#include <linux/openat2.h>

#include <cstdarg>

#include "shim/base/libc.h"
#include "shim/base/pointers.h"
#include "shim/base/sys.h"
#include "shim/core/closing.h"
#include "shim/core/numbers.h"
#include "shim/core/tracking.h"
#include "shim/intercept/intercept.h"

namespace readshim::shim {

// The mode is passed on whether or not it was given; the real function looks at it only if it should.
INTERCEPT(int, open, (const char* path, int flags, ...)) {
  VARIADIC_ARGUMENT(mode_t, mode, flags);
  return static_cast<int>(
      handle_open({AT_FDCWD, path, flags}, [&] { return real_open()(path, flags, mode); }));
}
INTERCEPT_ALIAS(open, open64)
INTERCEPT_ALIAS(open, __open)
INTERCEPT_ALIAS(open, __open64)

INTERCEPT(int, openat, (int folder, const char* path, int flags, ...)) {
  folder = hide_own(folder);
  VARIADIC_ARGUMENT(mode_t, mode, flags);
  return static_cast<int>(
      handle_open({folder, path, flags}, [&] { return real_openat()(folder, path, flags, mode); }));
}
INTERCEPT_ALIAS(openat, openat64)

INTERCEPT(int, __open_2, (const char* path, int flags)) {
  return static_cast<int>(handle_open({AT_FDCWD, path, flags}, [&] { return real___open_2()(path, flags); }));
}
INTERCEPT_ALIAS(__open_2, __open64_2)

INTERCEPT(int, __openat_2, (int folder, const char* path, int flags)) {
  folder = hide_own(folder);
  return static_cast<int>(
      handle_open({folder, path, flags}, [&] { return real___openat_2()(folder, path, flags); }));
}
INTERCEPT_ALIAS(__openat_2, __openat64_2)

INTERCEPT_SINCE(2.43, int, openat2, (int folder, const char* path, const open_how* how, size_t size)) {
  folder = hide_own(folder);
  const int flags = active() && Pointers().can_read(&how->flags) ? static_cast<int>(how->flags) : 0;
  return static_cast<int>(
      handle_open({folder, path, flags}, [&] { return real_openat2()(folder, path, how, size); }));
}

INTERCEPT(int, creat, (const char* path, mode_t mode)) {
  return static_cast<int>(
      handle_open({AT_FDCWD, path, O_WRONLY | O_CREAT | O_TRUNC}, [&] { return real_creat()(path, mode); }));
}
INTERCEPT_ALIAS(creat, creat64)

READSHIM_REAL(int, close, (int))
static int close_file(int fd) {
  test_cancel();  // or libc's would, after the descriptor had left our table
  return static_cast<int>(handle_close(fd, [&] { return real_close()(fd); }));
}
WRAPPER(int, close, (int fd)) { return close_file(fd); }
INTERCEPT_ALIAS(close, __close)

// Of the C libraries, only musl has it. Elsewhere the name may be that of a library's own function.
INTERCEPT(long, posix_close, ANY_PARAMETERS) {
  return libc().is_musl() || next_definition("posix_close") == nullptr ? close_file(static_cast<int>(a))
                                                                       : real_posix_close()(a, b, c, d, e, f);
}

INTERCEPT(int, closedir, (DIR * folder)) {
  const auto real = [&] { return real_closedir()(folder); };
  return folder == nullptr ? real() : static_cast<int>(handle_close(dirfd(folder), real));
}

INTERCEPT(int, close_range, (unsigned first, unsigned last, int flags)) {
  return static_cast<int>(handle_close_range(
      first, last, flags, [&](unsigned from, unsigned to) { return real_close_range()(from, to, flags); }));
}

INTERCEPT(void, closefrom, (int first)) {
  handle_close_range(static_cast<unsigned>(std::max(first, 0)), UINT_MAX, 0, [](unsigned from, unsigned to) {
    if (to == UINT_MAX) {
      real_closefrom()(static_cast<int>(from));
    } else if (sys::call(SYS_close_range, from, to) != 0) {
      for (unsigned fd = from; fd <= to; ++fd) sys::close(static_cast<int>(fd));
    }
    return 0;
  });
}

INTERCEPT(int, dup, (int fd)) {
  return static_cast<int>(handle_dup(fd, -1, [&] { return real_dup()(fd); }));
}

INTERCEPT(int, dup2, (int fd, int target)) {
  return static_cast<int>(handle_dup(fd, target, [&] { return real_dup2()(fd, target); }));
}
INTERCEPT_ALIAS(dup2, __dup2)

INTERCEPT(int, dup3, (int fd, int target, int flags)) {
  return static_cast<int>(handle_dup(fd, target, [&] { return real_dup3()(fd, target, flags); }));
}

}  // namespace readshim::shim
