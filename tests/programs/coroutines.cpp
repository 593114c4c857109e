// A timer switches among coroutines on one thread, in the midst of their reads.
#include <sys/time.h>
#include <ucontext.h>

#include <atomic>

#include "tests/programs/observe.h"

constexpr int kCount = 3;
static ucontext_t contexts[kCount];
static sigset_t timer;
static std::atomic<long> reads{0}, wrong{0};

static void work(int index) {
  const int fd = open("data", O_RDONLY);
  const off_t offset = 8 + index * 100'000;
  char expected[4000];
  char got[sizeof expected];
  for (size_t i = 0; i < sizeof expected; ++i) expected[i] = byte_at(offset + static_cast<off_t>(i));
  sigprocmask(SIG_UNBLOCK, &timer, nullptr);
  while (++reads < 6000) {
    if (pread(fd, got, sizeof got, offset) != sizeof got || memcmp(got, expected, sizeof got) != 0) ++wrong;
  }
  sigprocmask(SIG_BLOCK, &timer, nullptr);
  SHOW(wrong.load());
  _exit(0);
}

int main() {
  make_file("data", kSize);
  sigaddset(&timer, SIGALRM);
  sigprocmask(SIG_BLOCK, &timer, nullptr);
  signal(SIGALRM, [](int) {
    static int running = 0;
    const int before = running;
    running = (running + 1) % kCount;
    swapcontext(&contexts[before], &contexts[running]);
  });
  static char stacks[kCount][1 << 18];
  for (int i = 1; i < kCount; ++i) {
    getcontext(&contexts[i]);
    contexts[i].uc_stack = {stacks[i], 0, sizeof stacks[i]};
    makecontext(&contexts[i], reinterpret_cast<void (*)()>(work), 1, i);
  }
  const itimerval often{{0, 200}, {0, 200}};
  setitimer(ITIMER_REAL, &often, nullptr);
  work(0);
}
