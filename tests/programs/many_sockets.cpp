// Sockets get every number that the limit allows.
#include <sys/resource.h>
#include <sys/socket.h>

#include "tests/programs/observe.h"

int main() {
  const rlimit limit{1000, 1000};
  setrlimit(RLIMIT_NOFILE, &limit);
  make_file("data", kSize);
  for (int i = 0; i < 20; ++i) show_read(open("data", O_RDONLY), 10);
  long numbers = 0;
  for (int fd = 0; (fd = socket(AF_UNIX, SOCK_STREAM, 0)) >= 0;) numbers += fd;
  SHOW(numbers);
  show_read(3, 10);
}
