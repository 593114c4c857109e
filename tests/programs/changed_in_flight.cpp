// The file changes just ahead of the reader, where reads are in flight or have landed. With an argument,
// it is changed only through the descriptor that reads it.
#include <sys/file.h>

#include "tests/programs/scanner.h"

int main(int argc, char** /*argv*/) {
  int fd = open_and_get_going(argc > 1 ? O_RDWR : O_RDONLY);
  const int writer = argc > 1 ? fd : open("data", O_WRONLY);
  constexpr off_t kAhead = (3 << 20) + 200'000;
  pwrite(writer, "by this process", 15, kAhead);
  SHOW(scan(fd, 1 << 20));
  if (argc > 1) {
    SHOW(get_going(fd));
    write(fd, "at the position", 15);
    show_pread(fd, 100, 3 << 20);
    SHOW(get_going(fd));
    ftruncate(fd, kAhead + 1);
    SHOW(scan(fd, 1 << 20));
    return 0;
  }

  const auto while_in_flight = [&](auto change, auto notice) {
    fdatasync(writer);
    // A descriptor on which a change was seen is not read ahead again for a while.
    close(fd);
    fd = open("data", O_RDONLY);
    let_files_age();
    int go[2], done[2];
    pipe(go);
    pipe(done);
    char word = 0;
    if (fork() == 0) {
      read(go[0], &word, 1);
      change();
      write(done[1], &word, 1);
      _exit(0);
    }
    SHOW(get_going(fd));
    write(go[1], &word, 1);
    read(done[0], &word, 1);
    notice();
    SHOW(scan(fd, 1 << 20));
    wait(nullptr);
  };
  while_in_flight([&] { pwrite(writer, "under a lock", 12, kAhead); }, [&] { flock(fd, LOCK_SH); });
  while_in_flight([&] { append("data", 100'000); }, [&] { SHOW(scan(fd, 2 * kLongFile)); });
  while_in_flight([&] { ftruncate(writer, kAhead + 300'001), ftruncate(writer, kLongFile); }, [] {});
  while_in_flight([&] { ftruncate(writer, kAhead + 1); }, [] {});
}
