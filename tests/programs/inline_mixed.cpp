// Inline calls come between libc's, and use a position, replace a descriptor, drop a lock and change a file.
#include "tests/programs/inline.h"

static int locked_for_others() {
  return in_child([] { _exit(lock_file(open("data", O_RDWR), F_WRLCK) != 0 ? 1 : 0); });
}

int main() {
  const int fd = open_data();
  make_file("other", 200'000);
  show_read(fd, 1000);
  show_inline_read(fd, 100);
  show_read(fd, 1000);
  SHOW(inline_call(SYS_lseek, fd, 5000, SEEK_CUR));
  show_read(fd, 1000);

  int ends[2];
  pipe(ends);
  SHOW(inline_call(SYS_splice, fd, nullptr, ends[1], nullptr, 3000, 0));
  show_read(ends[0], 3000);
  show_read(fd, 1000);

  const auto copy = static_cast<int>(inline_call(SYS_dup, fd));
  show_read(copy, 1000);
  show_read(fd, 1000);

  SHOW(inline_call(SYS_close, fd));
  SHOW(inline_call(SYS_openat, AT_FDCWD, "other", O_RDONLY) == fd);
  show_pread(fd, 1000, 199'500);
  SHOW(inline_call(SYS_dup3, copy, fd, 0));
  show_read(fd, 1000);

  const long writer = inline_call(SYS_openat, AT_FDCWD, "data", O_WRONLY);
  SHOW(inline_call(SYS_pwrite64, writer, "changed", 7, lseek(fd, 0, SEEK_CUR) + 10));
  show_read(fd, 1000);

  struct flock whole {
    F_RDLCK, SEEK_SET, 0, 0, 0
  };
  SHOW(inline_call(SYS_fcntl, fd, F_SETLK, &whole));
  show_read(fd, 1000);
  SHOW(locked_for_others());
  SHOW(inline_call(SYS_close, writer));
  SHOW(locked_for_others());
  show_inline_read(-1, 10);
}
