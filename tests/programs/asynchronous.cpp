// Sets up io_uring, or with an argument Linux AIO. Exits 77 if the kernel refuses.
#include <linux/io_uring.h>

#include "tests/programs/observe.h"

int main(int argc, char** /*argv*/) {
  io_uring_params parameters{};
  unsigned long context = 0;
  return (argc > 1 ? syscall(SYS_io_setup, 1, &context) : syscall(SYS_io_uring_setup, 1, &parameters)) < 0
             ? 77
             : 0;
}
