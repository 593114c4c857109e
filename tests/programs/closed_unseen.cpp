// A file is closed where the shim cannot see it, and libc gives its number to something else. Then libc
// replaces standard input by itself.
#include <pty.h>
#include <pwd.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <utmp.h>

#include "tests/programs/observe.h"

// What libc itself calls.
extern "C" int __close_nocancel(int fd);

static int close_a_file_unseen() {
  const int fd = open("data", O_RDONLY);
  show_read(fd, 8);
  __close_nocancel(fd);
  return fd;
}

// `make` gives a descriptor with eight bytes to read.
template <class Make>
static void show_reuse(Make make) {
  const int old = close_a_file_unseen();
  SHOW(make() == old);
  show_read(old, 8);
  closefrom(old);
}

static int filled(int fd) { return pwrite(fd, "new file", 8, 0) == 8 ? fd : -1; }

int main() {
  make_file("data", kSize);
  static int ends[2];
  show_reuse([] { return pipe(ends) == 0 && write(ends[1], "the pipe", 8) == 8 ? ends[0] : -1; });
  show_reuse([] {
    return socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0 && write(ends[1], "a socket", 8) == 8 ? ends[0]
                                                                                                : -1;
  });
  show_reuse([] { return eventfd(7, 0); });
  show_reuse([] { return filled(memfd_create("", 0)); });
  show_reuse([] { return filled(static_cast<int>(syscall(SYS_memfd_create, "", 0))); });
  show_reuse([] { return filled(fileno(tmpfile())); });
  show_reuse([] { return fileno(popen("echo a command", "r")); });
  show_reuse([] {
    char name[] = "scratchXXXXXX";
    return filled(mkstemp(name));
  });
  close_a_file_unseen();
  SHOW(getpwnam("root") != nullptr);  // libc reads /etc/passwd on that number

  SHOW(in_child([] {
    dup2(open("data", O_RDONLY), STDIN_FILENO);
    char line[5] = {};
    read(STDIN_FILENO, line, 4);
    if (openpty(&ends[0], &ends[1], nullptr, nullptr, nullptr) != 0 || login_tty(ends[1]) != 0) _exit(2);
    write(ends[0], "tty\n", 4);
    _exit(read(STDIN_FILENO, line, 4) == 4 && strcmp(line, "tty\n") == 0 ? 0 : 1);
  }));
}
