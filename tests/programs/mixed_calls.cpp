// read, with every other call that moves or shows the position.
#include <sys/ioctl.h>
#include <sys/sendfile.h>
#include <sys/uio.h>

#include "tests/programs/observe.h"

int main() {
  make_file("data", kSize);
  const int out = open("out", O_WRONLY | O_CREAT, 0600);
  int ends[2];
  pipe(ends);
  char a[100];
  char b[5000];
  const iovec pieces[] = {{a, sizeof a}, {a, 0}, {b, sizeof b}};
  for (const int flags : {O_RDONLY, O_RDWR}) {
    for (int call = 0; call < 11; ++call) {
      const int fd = open("data", flags);
      show_read(fd, 1000);
      int left = 0;
      if (call == 0) SHOW(lseek(fd, -10, SEEK_CUR) + lseek(fd, -9000, SEEK_END));
      if (call == 1) SHOW(lseek(fd, -5000, SEEK_CUR));
      if (call == 2) SHOW(readv(fd, pieces, 3) + checksum(b, sizeof b));
      if (call == 3) SHOW(preadv2(fd, pieces, 3, -1, 0) + preadv(fd, pieces, 3, 77) + checksum(b, sizeof b));
      if (call == 4) SHOW(sendfile(out, fd, nullptr, 3000));
      if (call == 5) SHOW(splice(fd, nullptr, ends[1], nullptr, 3000, 0));
      if (call == 6) SHOW(copy_file_range(fd, nullptr, out, nullptr, 3000, 0));
      if (call == 7) SHOW(fgetc(fdopen(fd, "r")));
      if (call == 8) SHOW(write(fd, "written", 7));
      if (call == 9) SHOW(ioctl(fd, FIONREAD, &left) + left);
      if (call == 10) SHOW(syscall(SYS_read, fd, a, sizeof a) + syscall(SYS_lseek, fd, 0, SEEK_CUR));
      show_read(fd, 1000);
      SHOW(lseek(fd, 0, SEEK_CUR));
    }
  }
}
