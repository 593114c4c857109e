// Calls that change a file.
#include <sys/uio.h>

#include <cstdarg>

#include "shim/core/changes.h"
#include "shim/core/numbers.h"
#include "shim/intercept/intercept.h"
#include "shim/trace/unwinder.h"

namespace readshim::shim {

INTERCEPT(ssize_t, write, (int fd, const void* buffer, size_t length)) {
  fd = hide_own(fd);
  if (fd == kUnwinderPipe) return write_to_unwinder_pipe(buffer);
  return handle_write(fd, [&] { return real_write()(fd, buffer, length); });
}
INTERCEPT_ALIAS(write, __write)

INTERCEPT(ssize_t, pwrite, (int fd, const void* buffer, size_t length, off_t offset)) {
  fd = hide_own(fd);
  return handle_write(fd, [&] { return real_pwrite()(fd, buffer, length, offset); });
}
INTERCEPT_ALIAS(pwrite, pwrite64)
INTERCEPT_ALIAS(pwrite, __pwrite64)

INTERCEPT(ssize_t, writev, (int fd, const iovec* pieces, int count)) {
  fd = hide_own(fd);
  return handle_write(fd, [&] { return real_writev()(fd, pieces, count); });
}

INTERCEPT(ssize_t, pwritev, (int fd, const iovec* pieces, int count, off_t offset)) {
  fd = hide_own(fd);
  return handle_write(fd, [&] { return real_pwritev()(fd, pieces, count, offset); });
}
INTERCEPT_ALIAS(pwritev, pwritev64)

INTERCEPT(ssize_t, pwritev2, (int fd, const iovec* pieces, int count, off_t offset, int flags)) {
  fd = hide_own(fd);
  return handle_write(fd, [&] { return real_pwritev2()(fd, pieces, count, offset, flags); });
}
INTERCEPT_ALIAS(pwritev2, pwritev64v2)

// From glibc 2.37, these write to the descriptor without passing through stdio's tables.
INTERCEPT(int, vdprintf, (int fd, const char* format, va_list arguments)) {
  fd = hide_own(fd);
  return static_cast<int>(handle_write(fd, [&] { return real_vdprintf()(fd, format, arguments); }));
}

INTERCEPT(int, __vdprintf_chk, (int fd, int level, const char* format, va_list arguments)) {
  fd = hide_own(fd);
  return static_cast<int>(
      handle_write(fd, [&] { return real___vdprintf_chk()(fd, level, format, arguments); }));
}

WRAPPER(int, dprintf, (int fd, const char* format, ...)) {
  fd = hide_own(fd);
  va_list arguments;
  va_start(arguments, format);
  const long result = handle_write(fd, [&] { return real_vdprintf()(fd, format, arguments); });
  va_end(arguments);
  return static_cast<int>(result);
}

WRAPPER(int, __dprintf_chk, (int fd, int level, const char* format, ...)) {
  fd = hide_own(fd);
  va_list arguments;
  va_start(arguments, format);
  const long result = handle_write(fd, [&] { return real___vdprintf_chk()(fd, level, format, arguments); });
  va_end(arguments);
  return static_cast<int>(result);
}

INTERCEPT(void, backtrace_symbols_fd, (void* const* frames, int count, int fd)) {
  fd = hide_own(fd);
  handle_write(fd, [&] {
    real_backtrace_symbols_fd()(frames, count, fd);
    return 0;
  });
}

INTERCEPT(int, ftruncate, (int fd, off_t size)) {
  fd = hide_own(fd);
  return static_cast<int>(handle_truncate(fd, [&] { return real_ftruncate()(fd, size); }));
}
INTERCEPT_ALIAS(ftruncate, ftruncate64)

INTERCEPT(int, truncate, (const char* path, off_t size)) {
  return static_cast<int>(handle_truncate(path, [&] { return real_truncate()(path, size); }));
}
INTERCEPT_ALIAS(truncate, truncate64)

INTERCEPT(int, fallocate, (int fd, int mode, off_t offset, off_t length)) {
  fd = hide_own(fd);
  return static_cast<int>(
      handle_fallocate(fd, mode, [&] { return real_fallocate()(fd, mode, offset, length); }));
}
INTERCEPT_ALIAS(fallocate, fallocate64)

}  // namespace readshim::shim
