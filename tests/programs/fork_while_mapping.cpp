// Children are forked while another thread makes first reads of locked files. Once every process has closed
// its descriptors, no flock may be left.
#include <sys/file.h>

#include <atomic>

#include "tests/programs/observe.h"

int main() {
  show_read(open_data(), 100);
  std::atomic<int> started{0};
  std::atomic<bool> done{false};
  pid_t children[100];
  in_threads(2, [&] {
    if (started++ == 0) {
      for (pid_t& child : children) {
        child = fork();
        if (child != 0) continue;
        closefrom(3);
        (void)raise(SIGSTOP);
        _exit(0);
      }
      done = true;
    }
    for (char byte = 0; !done;) {
      const int fd = open("data", O_RDONLY);
      flock(fd, LOCK_SH);
      pread(fd, &byte, 1, 0);
      close(fd);
    }
  });
  for (const pid_t child : children) waitpid(child, nullptr, WUNTRACED);
  SHOW(flock(open("data", O_RDONLY), LOCK_EX | LOCK_NB));
  for (const pid_t child : children) kill_child(child);
}
