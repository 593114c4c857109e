// The only thread cancels itself, which takes effect at its next read.
#if __has_include(<sys/single_threaded.h>)
#include <sys/single_threaded.h>
#endif

#include "tests/programs/observe.h"

int main() {
  const int fd = open_data();
  show_read(fd, 100'000);
#if __has_include(<sys/single_threaded.h>)
  SHOW(__libc_single_threaded != 0);  // this gives the program its own copy of the flag
#endif
  for (const size_t length : {64, 50'000}) {
    SHOW(in_child([&] {
      static char buffer[50'000];
      read(fd, buffer, length);
      pthread_cancel(pthread_self());
      pread(fd, buffer, length, 0);
      _exit(9);
    }));
  }
}
