// A vfork child that calls dup2, close and exec leaves the parent's state alone.
#include "tests/programs/observe.h"

int main() {
  const int fd = open_data();
  const int other = open("data", O_RDONLY);
  show_read(fd, 1000);
  show_read(other, 5);
  const pid_t child = vfork();
  if (child == 0) {
    dup2(fd, STDIN_FILENO);
    dup2(STDOUT_FILENO, other);
    close(fd);
    closefrom(3);
    execlp("dd", "dd", "bs=100", "count=1", "of=/dev/null", "status=none", nullptr);
    _exit(1);
  }
  int status = 0;
  waitpid(child, &status, 0);
  SHOW(status);
  show_read(fd, 1000);
  show_read(other, 1000);
}
