// Seeks, flags, locks, and passing descriptors on.
#include <sys/ioctl.h>
#include <unistd.h>

#include <cstdarg>

#include "shim/core/descriptor_control.h"
#include "shim/core/escapes.h"
#include "shim/core/locks.h"
#include "shim/core/numbers.h"
#include "shim/intercept/intercept.h"

namespace readshim::shim {

INTERCEPT(off_t, lseek, (int fd, off_t offset, int whence)) {
  fd = hide_own(fd);
  return handle_seek(fd, offset, whence, [&] { return real_lseek()(fd, offset, whence); });
}
INTERCEPT_ALIAS(lseek, lseek64)
INTERCEPT_ALIAS(lseek, __lseek)

INTERCEPT(int, fcntl, (int fd, int command, ...)) {
  fd = hide_own(fd);
  VARIADIC_ARGUMENT(long, argument, command);
  return static_cast<int>(
      handle_fcntl(fd, command, argument, [&] { return real_fcntl()(fd, command, argument); }));
}
INTERCEPT_ALIAS(fcntl, fcntl64)
INTERCEPT_ALIAS(fcntl, __fcntl)

INTERCEPT(int, lockf, (int fd, int command, off_t length)) {
  fd = hide_own(fd);
  return static_cast<int>(
      handle_lock(fd, LockKind::posix, [&] { return real_lockf()(fd, command, length); }));
}
INTERCEPT_ALIAS(lockf, lockf64)

INTERCEPT(int, flock, (int fd, int operation)) {
  fd = hide_own(fd);
  return static_cast<int>(
      handle_lock(fd, LockKind::of_description, [&] { return real_flock()(fd, operation); }));
}

INTERCEPT(int, ioctl, (int fd, unsigned long request, ...)) {
  fd = hide_own(fd);
  VARIADIC_ARGUMENT(void*, argument, request);
  return static_cast<int>(
      handle_ioctl(fd, static_cast<unsigned>(request), [&] { return real_ioctl()(fd, request, argument); }));
}

INTERCEPT(ssize_t, sendmsg, (int socket, const msghdr* message, int flags)) {
  return handle_send(message, [&] { return real_sendmsg()(hide_own(socket), message, flags); });
}

INTERCEPT(int, sendmmsg, (int socket, mmsghdr* messages, unsigned count, int flags)) {
  return static_cast<int>(handle_send(
      messages, count, [&] { return real_sendmmsg()(hide_own(socket), messages, count, flags); }));
}

}  // namespace readshim::shim
