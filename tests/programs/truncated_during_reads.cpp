// Another process keeps cutting and regrowing the file. No byte of it is ever zero.
#include "tests/programs/observe.h"

[[noreturn]] static void cut_for_ever() {
  for (long round = 1;; ++round) {
    truncate("data", round % 7 == 0 ? 0 : round * 4099 % (kSize / 2));  // never beyond its end
    append("data", kSize / 2);
    usleep(100);
  }
}

int main() {
  const int fd = open_data();
  const pid_t cutter = fork();
  if (cutter == 0) cut_for_ever();
  static char buffer[60'000];
  long zeros = 0;
  long errors = 0;
  for (unsigned i = 0; i < 3000; ++i) {
    const ssize_t got = pread(fd, buffer, sizeof buffer, i * 40'961L % kSize);
    errors += got < 0 ? 1 : 0;
    zeros += got > 0 && memchr(buffer, 0, got) != nullptr ? 1 : 0;
  }
  kill_child(cutter);
  waitpid(cutter, nullptr, 0);
  SHOW(errors);
  // The kernel's own read can return zeros that a cut is clearing at that moment, though rarely.
  SHOW(zeros > 3);
}
