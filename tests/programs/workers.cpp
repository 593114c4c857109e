// workers at-once|in-turn: takes 16 MiB, and forks four workers that share it. Each takes 8 MiB of its own,
// maps and touches all of "data", and holds both for a while.
#include <string_view>

#include "tests/programs/observe.h"

static void take(size_t bytes) {
  if (mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0) ==
      MAP_FAILED)
    _exit(1);
}

int main(int /*argc*/, char** argv) {
  const bool at_once = std::string_view(argv[1]) == "at-once";
  take(16 << 20);
  // The pipe ends when the last worker has closed its copy of the writing end.
  int all_ready[2];
  pipe(all_ready);
  for (int worker = 0; worker < 4; ++worker) {
    if (fork() != 0) {
      if (!at_once) wait(nullptr);
      continue;
    }
    take(8 << 20);
    const int fd = open("data", O_RDONLY);
    const long size = lseek(fd, 0, SEEK_END);
    const volatile char* map = map_file(fd, size, PROT_READ);
    for (long at = 0; at < size; at += 4096) map[at];
    close(all_ready[1]);
    if (char none = 0; at_once) read(all_ready[0], &none, 1), usleep(700'000);
    return 0;
  }
  close(all_ready[1]);
  while (wait(nullptr) > 0) {
  }
}
