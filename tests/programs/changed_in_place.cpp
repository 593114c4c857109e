// The file is overwritten, punched, renamed and unlinked while open.
#include "tests/programs/observe.h"

int main() {
  const int fd = open_data();
  const int writer = open("data", O_WRONLY);
  show_read(fd, 4096);
  SHOW(pwrite(writer, "new", 3, 5000));
  show_read(fd, 4096);
  fallocate(writer, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 8192, 8192);
  show_read(fd, 4096);
  FILE* stream = fopen("data", "r+");
  fseek(stream, 13'000, SEEK_SET);
  fputs("by stdio", stream);
  fclose(stream);
  show_read(fd, 4096);
  SHOW(rename("data", "moved"));
  show_read(fd, 4096);
  SHOW(unlink("moved"));
  show_read_to_end(fd);
}
