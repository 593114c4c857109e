// A handler jumps out of a call that is blocked on a coroutine's stack, which is then freed.
#include <sys/sendfile.h>
#include <ucontext.h>
#include <csetjmp>

#include "tests/programs/observe.h"

static sigjmp_buf timed_out;
static int fd = -1;
static int ends[2];

static void fill_the_pipe() {
  for (off_t offset = 0;; offset = 0) sendfile(ends[1], fd, &offset, 4096);
}

int main() {
  fd = open_data();
  pipe(ends);
  constexpr size_t kStack = 1 << 18;
  ucontext_t coroutine;
  getcontext(&coroutine);
  static void* const kMemory =
      mmap(nullptr, kStack, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  coroutine.uc_stack = {kMemory, 0, kStack};
  makecontext(&coroutine, fill_the_pipe, 0);
  signal(SIGALRM, [](int) { siglongjmp(timed_out, 1); });
  ualarm(50'000, 0);
  if (sigsetjmp(timed_out, 1) == 0) setcontext(&coroutine);
  munmap(kMemory, kStack);
  show_pread(fd, 1000, 0);
  SHOW(pipe2(ends, O_CLOEXEC | O_NONBLOCK) + ends[0]);
}
