// on_cue reuses|touches: makes the file "ready", does its work once there is a file "go", makes "done", and
// waits to be killed.
//
//   reuses   reads 4096 bytes of "data" and then 100 of "other", 3,000 times, each under the number that the
//   last has just given up touches  has touched the first 4 MiB of a mapping of "mapped" before, and touches
//   from 8 MiB to 14 MiB
#include <string_view>

#include "tests/programs/observe.h"

int main(int /*argc*/, char** argv) {
  const bool touches = std::string_view(argv[1]) == "touches";
  char* map = touches ? map_file(open("mapped", O_RDONLY), 16 << 20, PROT_READ) : nullptr;
  const auto touch = [&](long from_mib, long to_mib) {
    for (long at = from_mib << 20; touches && at < to_mib << 20; at += 4096)
      static_cast<volatile char*>(map)[at];
  };
  if (touches) madvise(map, 16 << 20, MADV_RANDOM);
  touch(0, 4);
  close(creat("ready", 0666));
  while (access("go", F_OK) != 0) usleep(10'000);
  touch(8, 14);
  char block[4096];
  for (int i = 0; i < 6000 && !touches; ++i) {
    const int fd = open(i % 2 == 0 ? "data" : "other", O_RDONLY);
    pread(fd, block, i % 2 == 0 ? sizeof block : 100, 0);
    close(fd);
  }
  close(creat("done", 0666));
  sleep(100);
}
