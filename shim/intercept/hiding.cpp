// Functions that the shim wraps only so that its own descriptors look closed to them.
#include <poll.h>
#include <sys/select.h>

#include <cerrno>

#include "shim/base/pointers.h"
#include "shim/base/sys.h"
#include "shim/core/arguments.h"
#include "shim/core/session.h"
#include "shim/core/signals.h"
#include "shim/intercept/intercept.h"
#include "shim/trace/trace_file.h"

namespace readshim::shim {

#define HIDING_BODY(name, positions) \
  { return AnyArguments{a, b, c, d, e, f}.hiding(positions).pass_to(real_##name()); }
// `positions` has a bit for each argument that is a descriptor.
#define HIDE_FROM(name, positions) INTERCEPT(long, name, ANY_PARAMETERS) HIDING_BODY(name, positions)

// The file itself.
HIDE_FROM(fstat, kFirst)
HIDE_FROM(fstat64, kFirst)
HIDE_FROM(fstatfs, kFirst)
HIDE_FROM(fstatfs64, kFirst)
HIDE_FROM(fstatvfs, kFirst)
HIDE_FROM(fstatvfs64, kFirst)
HIDE_FROM(fpathconf, kFirst)
HIDE_FROM(fsync, kFirst)
HIDE_FROM(fdatasync, kFirst)
HIDE_FROM(syncfs, kFirst)
HIDE_FROM(sync_file_range, kFirst)
HIDE_FROM(posix_fallocate, kFirst)
HIDE_FROM(posix_fallocate64, kFirst)
HIDE_FROM(fchmod, kFirst)
HIDE_FROM(fchown, kFirst)
HIDE_FROM(futimens, kFirst)
HIDE_FROM(futimes, kFirst)
HIDE_FROM(fgetxattr, kFirst)
HIDE_FROM(fsetxattr, kFirst)
HIDE_FROM(flistxattr, kFirst)
HIDE_FROM(fremovexattr, kFirst)
HIDE_FROM(setns, kFirst)
HIDE_FROM(vmsplice, kFirst)
HIDE_FROM(tee, kFirst | kSecond)

// Programs that were linked before glibc 2.33 call these for fstat and fstatat.
HIDE_FROM(__fxstat, kSecond)
HIDE_FROM(__fxstat64, kSecond)
HIDE_FROM(__fxstatat, kSecond)
HIDE_FROM(__fxstatat64, kSecond)

// Folders, and paths that start at one.
HIDE_FROM(fchdir, kFirst)
HIDE_FROM(fdopendir, kFirst)
HIDE_FROM(getdents64, kFirst)
HIDE_FROM(fstatat, kFirst)
HIDE_FROM(fstatat64, kFirst)
HIDE_FROM(statx, kFirst)
HIDE_FROM(faccessat, kFirst)
HIDE_FROM(fchmodat, kFirst)
HIDE_FROM(fchownat, kFirst)
HIDE_FROM(utimensat, kFirst)
HIDE_FROM(futimesat, kFirst)
HIDE_FROM(mkdirat, kFirst)
HIDE_FROM(mknodat, kFirst)
HIDE_FROM(mkfifoat, kFirst)
HIDE_FROM(unlinkat, kFirst)
HIDE_FROM(readlinkat, kFirst)
HIDE_FROM(__readlinkat_chk, kFirst)
HIDE_FROM(name_to_handle_at, kFirst)
HIDE_FROM(symlinkat, kSecond)
HIDE_FROM(linkat, kFirst | kThird)
HIDE_FROM(renameat, kFirst | kThird)
HIDE_FROM(renameat2, kFirst | kThird)

// Terminals.
HIDE_FROM(isatty, kFirst)
HIDE_FROM(ttyname, kFirst)
HIDE_FROM(ttyname_r, kFirst)
HIDE_FROM(ptsname, kFirst)
HIDE_FROM(ptsname_r, kFirst)
HIDE_FROM(grantpt, kFirst)
HIDE_FROM(unlockpt, kFirst)
HIDE_FROM(tcgetattr, kFirst)
HIDE_FROM(tcsetattr, kFirst)
HIDE_FROM(tcgetpgrp, kFirst)
HIDE_FROM(tcsetpgrp, kFirst)
HIDE_FROM(tcgetsid, kFirst)
HIDE_FROM(tcdrain, kFirst)
HIDE_FROM(tcflush, kFirst)
HIDE_FROM(tcflow, kFirst)
HIDE_FROM(tcsendbreak, kFirst)

// Sockets.
HIDE_FROM(bind, kFirst)
HIDE_FROM(listen, kFirst)
INTERCEPT(long, connect, ANY_PARAMETERS) {
  if (active()) note_gap(abi::kConnected);
  HIDING_BODY(connect, kFirst)
}
HIDE_FROM(shutdown, kFirst)
HIDE_FROM(getsockname, kFirst)
HIDE_FROM(getpeername, kFirst)
HIDE_FROM(getsockopt, kFirst)
HIDE_FROM(setsockopt, kFirst)
HIDE_FROM(sockatmark, kFirst)
HIDE_FROM(send, kFirst)
HIDE_FROM(sendto, kFirst)
HIDE_FROM(recv, kFirst)
HIDE_FROM(recvfrom, kFirst)
HIDE_FROM(__recv_chk, kFirst)
INTERCEPT_ALIAS(connect, __connect)
INTERCEPT_ALIAS(send, __send)
HIDE_FROM(__recvfrom_chk, kFirst)

// Events.
HIDE_FROM(epoll_wait, kFirst)
HIDE_FROM(eventfd_read, kFirst)
HIDE_FROM(eventfd_write, kFirst)
HIDE_FROM(timerfd_gettime, kFirst)
HIDE_FROM(timerfd_settime, kFirst)
HIDE_FROM(inotify_add_watch, kFirst)
HIDE_FROM(inotify_rm_watch, kFirst)
HIDE_FROM(epoll_ctl, kFirst | kThird)
HIDE_FROM(fanotify_mark, kFirst | kFourth)

// The fifth argument is a signal mask.
static long wait_for_events(AnyArguments arguments, Type_epoll_wait* real) {
  return handle_masked_wait(arguments.values[4], [&](long mask) {
    arguments.values[4] = mask;
    return arguments.hiding(kFirst).pass_to(real);
  });
}
INTERCEPT(long, epoll_pwait, ANY_PARAMETERS) {
  return wait_for_events({a, b, c, d, e, f}, real_epoll_pwait());
}
INTERCEPT_SINCE(2.35, long, epoll_pwait2, ANY_PARAMETERS) {
  return wait_for_events({a, b, c, d, e, f}, real_epoll_pwait2());
}

// A program that polls to learn whether a number is open gives a short list, and expects POLLNVAL at once. So
// our descriptors first move off the numbers in a short list.
static void vacate_polled(const pollfd* list, nfds_t count) {
  constexpr nfds_t kShort = 4;
  if (count > kShort || OwnFds::highest.load(kRelaxed) < 0 ||
      !Pointers().can_read(list, count * sizeof *list))
    return;
  for (nfds_t i = 0; i < count; ++i) {
    if (hide_own(list[i].fd) != list[i].fd && active()) OwnFds::vacate(list[i].fd);
  }
}

// A long list is looked at after the call, when it is known to be readable.
static long mark_own_as_closed(long ready, pollfd* list, nfds_t count) {
  for (nfds_t i = 0; ready >= 0 && OwnFds::highest.load(kRelaxed) >= 0 && i < count; ++i) {
    if (hide_own(list[i].fd) == list[i].fd) continue;
    ready += list[i].revents == 0 ? 1 : 0;
    list[i].revents = POLLNVAL;
  }
  return ready;
}

#define HIDE_FROM_POLL(name, takes_mask)                                                      \
  INTERCEPT(long, name, ANY_PARAMETERS) {                                                     \
    vacate_polled(reinterpret_cast<pollfd*>(a), static_cast<unsigned>(b));                    \
    const auto real = [&](long mask) { return real_##name()(a, b, c, mask, e, f); };          \
    const auto ready = static_cast<int>(takes_mask ? handle_masked_wait(d, real) : real(d));  \
    return mark_own_as_closed(ready, reinterpret_cast<pollfd*>(a), static_cast<unsigned>(b)); \
  }
HIDE_FROM_POLL(poll, false)
INTERCEPT_ALIAS(poll, __poll)
HIDE_FROM_POLL(ppoll, true)
HIDE_FROM_POLL(__poll_chk, false)
HIDE_FROM_POLL(__ppoll_chk, true)

static bool has_own(int count, long set) {
  const int first = OwnFds::lowest.load(kRelaxed);
  const int end = std::min(count, OwnFds::highest.load(kRelaxed) + 1);
  const auto* bits = reinterpret_cast<const uint8_t*>(set);
  if (first >= end || bits == nullptr || !Pointers().can_read(bits, (end + 7) / 8)) return false;
  for (int fd = first; fd < end; ++fd) {
    if ((bits[fd / 8] >> fd % 8 & 1) != 0 && hide_own(fd) != fd) return true;
  }
  return false;
}

#define HIDE_FROM_SELECT(name, takes_mask)                                                        \
  INTERCEPT(long, name, ANY_PARAMETERS) {                                                         \
    const auto count = static_cast<int>(a);                                                       \
    if (has_own(count, b) || has_own(count, c) || has_own(count, d)) return sys::to_libc(-EBADF); \
    const auto real = [&](long mask) { return real_##name()(a, b, c, d, e, mask); };              \
    return takes_mask ? handle_masked_wait(f, real) : real(f);                                    \
  }
HIDE_FROM_SELECT(select, false)
INTERCEPT_ALIAS(select, __select)
HIDE_FROM_SELECT(pselect, true)

// The child will use this number, past every wrapper.
INTERCEPT(int, posix_spawn_file_actions_adddup2, (void* actions, int fd, int target)) {
  if (active()) OwnFds::vacate(fd);
  return real_posix_spawn_file_actions_adddup2()(actions, fd, target);
}

}  // namespace readshim::shim
