// The functions that give the program a descriptor, other than by opening a path or duplicating one. The
// number may have been a file's that was closed unseen, and it may be near the shim's own.
#include <dirent.h>
#include <fcntl.h>

#include <algorithm>
#include <cstdio>
#include <cstring>
#include <utility>

#include "shim/core/arguments.h"
#include "shim/core/closing.h"
#include "shim/core/escapes.h"
#include "shim/core/numbers.h"
#include "shim/core/tracking.h"
#include "shim/intercept/intercept.h"
#include "shim/intercept/streams.h"
#include "shim/trace/unwinder.h"

namespace readshim::shim {

#define MAKER_BODY(name, positions)                                                               \
  {                                                                                               \
    const AnyArguments given = AnyArguments{a, b, c, d, e, f}.hiding(positions);                  \
    return handle_new_descriptor([&] { return static_cast<int>(given.pass_to(real_##name())); }); \
  }
// `positions` has a bit for each argument that is a descriptor.
#define INTERCEPT_MAKER(name, positions) INTERCEPT(long, name, ANY_PARAMETERS) MAKER_BODY(name, positions)
#define INTERCEPT_MAKER_SINCE(version, name, positions) \
  INTERCEPT_SINCE(version, long, name, ANY_PARAMETERS) MAKER_BODY(name, positions)

INTERCEPT_MAKER(socket, kNoArgument)
INTERCEPT_MAKER(accept, kFirst)
INTERCEPT_MAKER(accept4, kFirst)
INTERCEPT_MAKER(rresvport, kNoArgument)
INTERCEPT_MAKER(rresvport_af, kNoArgument)
INTERCEPT_MAKER(eventfd, kNoArgument)
INTERCEPT_MAKER(epoll_create, kNoArgument)
INTERCEPT_MAKER(epoll_create1, kNoArgument)
INTERCEPT_MAKER(timerfd_create, kNoArgument)
INTERCEPT_MAKER(signalfd, kFirst)
INTERCEPT_MAKER(inotify_init, kNoArgument)
INTERCEPT_MAKER(inotify_init1, kNoArgument)
INTERCEPT_MAKER(fanotify_init, kNoArgument)
INTERCEPT_MAKER(memfd_create, kNoArgument)
INTERCEPT_MAKER(shm_open, kNoArgument)
INTERCEPT_MAKER(mq_open, kNoArgument)
INTERCEPT_MAKER(__mq_open_2, kNoArgument)
INTERCEPT_MAKER(posix_openpt, kNoArgument)
INTERCEPT_MAKER(getpt, kNoArgument)
INTERCEPT_MAKER(open_by_handle_at, kFirst)
INTERCEPT_MAKER_SINCE(2.36, pidfd_open, kNoArgument)
INTERCEPT_MAKER_SINCE(2.36, pidfd_getfd, kFirst)
INTERCEPT_MAKER_SINCE(2.36, fsopen, kNoArgument)
INTERCEPT_MAKER_SINCE(2.36, fsmount, kFirst)
INTERCEPT_MAKER_SINCE(2.36, fspick, kFirst)
INTERCEPT_MAKER_SINCE(2.36, open_tree, kFirst)

INTERCEPT(int, socketpair, (int domain, int type, int protocol, int* ends)) {
  return static_cast<int>(
      handle_new_descriptor([&] { return real_socketpair()(domain, type, protocol, ends); }, ends));
}

INTERCEPT(int, pipe, (int* ends)) {
  return static_cast<int>(handle_new_descriptor([&] { return real_pipe()(ends); }, ends));
}
INTERCEPT_ALIAS(pipe, __pipe)

INTERCEPT(int, pipe2, (int* ends, int flags)) {
  if (inside_unwinder.load(kRelaxed) && flags == (O_CLOEXEC | O_NONBLOCK)) {
    ends[0] = ends[1] = kUnwinderPipe;
    return 0;
  }
  return static_cast<int>(handle_new_descriptor([&] { return real_pipe2()(ends, flags); }, ends));
}

// A try that fails has still filled in the name, so a second one needs its six X back.
static int make_temporary(char* name, int suffix, int flags, RealCall real) {
  bool tried = false;
  return static_cast<int>(
      handle_open({AT_FDCWD, name, (flags & ~O_ACCMODE) | O_RDWR | O_CREAT | O_EXCL}, [&] {
        if (std::exchange(tried, true)) std::fill_n(name + std::strlen(name) - suffix - 6, 6, 'X');
        return real();
      }));
}

#define INTERCEPT_TEMPORARY(name, parameters, arguments, suffix, flags)                  \
  INTERCEPT(int, name, parameters) {                                                     \
    return make_temporary(path, suffix, flags, [&] { return real_##name() arguments; }); \
  }                                                                                      \
  INTERCEPT_ALIAS(name, name##64)
INTERCEPT_TEMPORARY(mkstemp, (char* path), (path), 0, 0)
INTERCEPT_TEMPORARY(mkostemp, (char* path, int flags), (path, flags), 0, flags)
INTERCEPT_TEMPORARY(mkstemps, (char* path, int suffix), (path, suffix), suffix, 0)
INTERCEPT_TEMPORARY(mkostemps, (char* path, int suffix, int flags), (path, suffix, flags), suffix, flags)

static int adopt(FILE* stream) {
  hook_stream(stream);
  return number_of(stream);
}
static int adopt(DIR* folder) { return dirfd(folder); }

#define INTERCEPT_HANDLE_MAKER(Handle, name, parameters, arguments) \
  INTERCEPT(Handle*, name, parameters) {                            \
    Handle* made = nullptr;                                         \
    handle_new_descriptor([&] {                                     \
      made = real_##name() arguments;                               \
      return made != nullptr ? adopt(made) : -1;                    \
    });                                                             \
    return made;                                                    \
  }
INTERCEPT_HANDLE_MAKER(DIR, opendir, (const char* path), (path))
INTERCEPT_HANDLE_MAKER(FILE, setmntent, (const char* path, const char* mode), (path, mode))
INTERCEPT_ALIAS(setmntent, __setmntent)
INTERCEPT_HANDLE_MAKER(FILE, tmpfile, (), ())
INTERCEPT_ALIAS(tmpfile, tmpfile64)

INTERCEPT(int, openpty, (int* master, int* slave, char* name, const void* modes, const void* size)) {
  const long result = with_a_free_number([&] { return real_openpty()(master, slave, name, modes, size); });
  if (result == 0) note_new_descriptor(*master);
  if (result == 0) note_new_descriptor(*slave);
  return static_cast<int>(result);
}

// In the child it replaces the standard streams, as daemon does. A child has not learned about those yet.
INTERCEPT(pid_t, forkpty, (int* master, char* name, const void* modes, const void* size)) {
  const long child = with_a_free_number([&] { return real_forkpty()(master, name, modes, size); });
  if (child > 0) note_new_descriptor(*master);
  return static_cast<pid_t>(child);
}

// It duplicates the terminal onto the standard streams, and closes it.
INTERCEPT(int, login_tty, (int given)) {
  const int fd = hide_own(given);
  const auto real = [&] { return real_login_tty()(fd); };
  const auto from_error = [&] {
    return handle_replacement(2, [&] { return fd > 2 ? handle_replacement(fd, real) : real(); });
  };
  return static_cast<int>(handle_replacement(0, [&] { return handle_replacement(1, from_error); }));
}

INTERCEPT(ssize_t, recvmsg, (int socket, msghdr* message, int flags)) {
  return handle_receive(socket, message, [&] { return real_recvmsg()(hide_own(socket), message, flags); });
}

INTERCEPT(int, recvmmsg, (int socket, mmsghdr* messages, unsigned count, int flags, timespec* timeout)) {
  return static_cast<int>(handle_receive(socket, messages, count, [&] {
    return real_recvmmsg()(hide_own(socket), messages, count, flags, timeout);
  }));
}

}  // namespace readshim::shim
