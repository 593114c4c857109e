// Calls that make descriptors other than files. They take numbers, which the shim's own must not be using.
#include <fcntl.h>
#include <sys/socket.h>

#include "shim/core/tracking.h"
#include "shim/intercept/intercept.h"
#include "shim/trace/unwinder.h"

namespace readshim::shim {

#define INTERCEPT_NEW_STREAM(name, parameters, arguments, pair)                                \
  INTERCEPT(int, name, parameters) {                                                           \
    return static_cast<int>(handle_new_stream([&] { return real_##name() arguments; }, pair)); \
  }

INTERCEPT_NEW_STREAM(socket, (int domain, int type, int protocol), (domain, type, protocol), nullptr)
INTERCEPT_NEW_STREAM(socketpair, (int domain, int type, int protocol, int* ends),
                     (domain, type, protocol, ends), ends)
INTERCEPT_NEW_STREAM(accept, (int fd, sockaddr* peer, socklen_t* length), (fd, peer, length), nullptr)
INTERCEPT_NEW_STREAM(accept4, (int fd, sockaddr* peer, socklen_t* length, int flags),
                     (fd, peer, length, flags), nullptr)
INTERCEPT_NEW_STREAM(eventfd, (unsigned count, int flags), (count, flags), nullptr)
INTERCEPT_NEW_STREAM(epoll_create1, (int flags), (flags), nullptr)
INTERCEPT_NEW_STREAM(pipe, (int* ends), (ends), ends)

INTERCEPT(int, pipe2, (int* ends, int flags)) {
  if (inside_unwinder.load(kRelaxed) && flags == (O_CLOEXEC | O_NONBLOCK)) {
    ends[0] = ends[1] = kUnwinderPipe;
    return 0;
  }
  return static_cast<int>(handle_new_stream([&] { return real_pipe2()(ends, flags); }, ends));
}

}  // namespace readshim::shim
