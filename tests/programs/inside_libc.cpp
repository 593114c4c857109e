// Writes and children that glibc makes by itself: aio_write, and wordexp's shell.
#include <aio.h>
#include <wordexp.h>

#include "tests/programs/observe.h"

int main() {
  const int fd = dup2(open_data(), STDIN_FILENO);
  show_read(fd, 1000);
  char text[] = "new";
  aiocb request{};
  request.aio_fildes = open("data", O_WRONLY);
  request.aio_buf = text;
  request.aio_nbytes = 3;
  request.aio_offset = 1500;
  aio_write(&request);
  while (aio_error(&request) == EINPROGRESS) usleep(100);
  show_read(fd, 1000);
  wordexp_t words{};
  SHOW(wordexp("$(head -c 100 | cksum)", &words, 0) == 0 ? strtol(words.we_wordv[0], nullptr, 10) : 0);
  show_read(fd, 1000);
}
