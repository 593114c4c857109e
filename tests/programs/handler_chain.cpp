// Three handlers, each of which calls the one before it. The second is installed past every wrapper.
#include "tests/programs/observe.h"

// What libc itself calls.
extern "C" int __libc_sigaction(int, const struct sigaction*, struct sigaction*);

using Install = int (*)(int, const struct sigaction*, struct sigaction*);

template <int kNumber>
static void chain(Install install) {
  static struct sigaction before;
  struct sigaction action {};
  action.sa_flags = SA_SIGINFO;
  action.sa_sigaction = [](int signal, siginfo_t* info, void* context) {
    static int calls = 0;
    if (++calls > 1) _exit(1);
    SHOW(kNumber);
    if ((before.sa_flags & SA_SIGINFO) != 0) before.sa_sigaction(signal, info, context);
  };
  install(SIGUSR1, &action, &before);
}

int main() {
  show_read(open_data(), 1000);
  // A handler that was reset when it ran has left no SA_SIGINFO behind.
  sysv_signal(SIGUSR1, [](int) {});
  raise(SIGUSR1);
  chain<1>(sigaction);
  chain<2>(__libc_sigaction);
  chain<3>(sigaction);
  raise(SIGUSR1);
}
