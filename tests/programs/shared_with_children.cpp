// One position through every way of starting a process.
#include <spawn.h>
#include <string>

#include "tests/programs/observe.h"

int main(int argc, char** argv) {
  if (argc > 1) {
    show_read(9, 1000);
    return 0;
  }
  make_file("data", kSize);
  char child[] = "child";
  char* arguments[] = {argv[0], child, nullptr};
  const std::string command = std::string("'") + argv[0] + "' child";
  for (int way = 0; way < 7; ++way) {
    dup2(open("data", O_RDONLY), 9);
    show_read(9, 1000);
    pid_t pid = 1;
    if (way == 0) pid = fork();
    if (way == 1) pid = _Fork();
    if (way == 2) pid = static_cast<pid_t>(syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0));
    if (pid == 0) {
      show_read(9, 1000);
      _exit(0);
    }
    if (way == 3) posix_spawn(&pid, argv[0], nullptr, nullptr, arguments, environ);
    if (way == 4) system(command.c_str());
    if (way == 5) pclose(popen(command.c_str(), "w"));
    if (way == 6) execv(argv[0], arguments);
    wait(nullptr);
    show_read(9, 1000);
  }
}
