// A library whose constructor runs before the shim's, and whose destructor after.
#include "tests/programs/observe.h"

static int fd = -1;
static long first_byte = 0;

[[gnu::constructor]] static void read_early() {
  fd = open_data();
  show_read(fd, 1000);
  first_byte = fgetc(fopen("data", "r"));
}

[[gnu::destructor]] static void read_late() { show_read(fd, 1000); }

long read_by_constructor() { return first_byte; }
