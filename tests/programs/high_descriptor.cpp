// A descriptor as high as the hard limit allows, which may be near a billion.
#include <sys/resource.h>
#include <algorithm>

#include "tests/programs/observe.h"

int main() {
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
  const int fd = dup2(open_data(), static_cast<int>(std::min<rlim_t>(limit.rlim_max, 1 << 20) - 1));
  show_read(fd, 4096);
  SHOW(close(1'000'000'000));
  SHOW(close_range(3, ~0U, 0));
  show_read(fd, 4096);
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  SHOW(usage.ru_maxrss < 64L * 1024);
}
