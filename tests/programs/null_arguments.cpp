// Null buffers, paths and vectors give EFAULT.
#include <sys/uio.h>

#include "tests/programs/observe.h"

int main() {
  const int fd = open_data();
  show_read(fd, 100);
  char* volatile nothing = nullptr;
  SHOW(read(fd, nothing, 100));
  SHOW(pread(fd, nothing, 100, 0));
  SHOW(open(nothing, O_RDONLY));
  SHOW(openat(AT_FDCWD, nothing, O_RDONLY));
  SHOW(readv(fd, reinterpret_cast<iovec*>(nothing), 1));
  const iovec piece{nothing, 10};
  SHOW(readv(fd, &piece, 1));
  SHOW(syscall(SYS_readv, fd, &piece, -1));
  show_read(fd, 100);
}
