// Inline calls where libc changes the mask by itself: in a wait that is cancelled, under an allocator that
// POSIX AIO calls, after a long jump, and in exit handlers that the last thread runs.
#include <aio.h>
#include <poll.h>

#include <csetjmp>

#include "tests/programs/inline.h"

extern "C" void* libc_calloc(size_t, size_t) asm("__libc_calloc");
extern "C" void* calloc(size_t count, size_t size) {
  inline_call(SYS_getpid);
  return libc_calloc(count, size);
}

static int fd = -1;
static sigset_t all;

static void* wait_until_cancelled(void* by_poll) {
  // The mask here depends on whether the wait had begun, so it is not shown.
  const struct Cleanup {
    ~Cleanup() { show_inline_read(fd, 100); }
  } cleanup;
  by_poll != nullptr ? ppoll(nullptr, 0, nullptr, &all) : sigsuspend(&all);
  return nullptr;
}

int main() {
  fd = open_data();
  show_read(fd, 1000);
  sigfillset(&all);
  for (void* by_poll : {static_cast<void*>(&all), static_cast<void*>(nullptr)}) {
    pthread_t thread = 0;
    pthread_create(&thread, nullptr, wait_until_cancelled, by_poll);
    usleep(30'000);
    pthread_cancel(thread);
    pthread_join(thread, nullptr);
  }

  char byte = 0;
  aiocb request{};
  request.aio_fildes = fd, request.aio_buf = &byte, request.aio_nbytes = 1;
  request.aio_sigevent.sigev_notify = SIGEV_NONE;
  SHOW(aio_read(&request));
  while (aio_error(&request) == EINPROGRESS) usleep(1000);

  for (const int only : {SIGTRAP, SIGSYS}) {
    static sigjmp_buf place;
    sigset_t mask;
    sigemptyset(&mask);
    sigaddset(&mask, only);
    sigprocmask(SIG_SETMASK, &mask, nullptr);
    if (sigsetjmp(place, 1) == 0) sigprocmask(SIG_SETMASK, &all, nullptr), siglongjmp(place, 1);
    show_mask_and_read(fd);
  }

  const auto end_in_the_last_thread = [] {
    fd = open("data", O_RDONLY);
    show_read(fd, 1000);
    atexit([] { show_inline_read(fd, 100); });
    static pthread_t first = pthread_self();
    pthread_t last = 0;
    pthread_create(
        &last, nullptr, [](void*) -> void* { return pthread_join(first, nullptr), nullptr; }, nullptr);
    pthread_exit(nullptr);
  };
#ifdef __GLIBC__
  SHOW(in_child(end_in_the_last_thread));
#else
  // Before 1.2.5, musl hangs when the first thread of a forked child ends.
  end_in_the_last_thread();
#endif
}
