#include <unistd.h>

#include <csignal>

// As a library that was built against an older glibc would.
#if defined(__x86_64__) && defined(__GLIBC__)
asm(".symver pthread_sigmask, pthread_sigmask@GLIBC_2.2.5");
#endif

extern "C" ssize_t read_in_plugin(int fd, void* buffer, size_t length) {
  sigset_t only;
  sigemptyset(&only);
  sigaddset(&only, SIGSYS);
  pthread_sigmask(SIG_BLOCK, &only, nullptr);
  return read(fd, buffer, length);
}
