// A read from a new call site, while another thread holds the loader's lock and waits for the reader.
#include <link.h>

#include <atomic>

#include "tests/programs/observe.h"

static std::atomic<bool> locked{false};
static std::atomic<bool> done{false};

int main() {
  const int fd = open_data();
  std::atomic<int> started{0};
  in_threads(2, [&] {
    if (started++ == 0) {
      while (!locked) sched_yield();
      show_read(fd, 100);
      done = true;
      return;
    }
    dl_iterate_phdr(
        [](dl_phdr_info*, size_t, void*) {
          locked = true;
          for (int waited = 0; waited < 10'000 && !done; ++waited) usleep(1000);
          SHOW(done.load());
          return 1;
        },
        nullptr);
  });
}
