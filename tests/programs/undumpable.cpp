// undumpable WAY: reads 1,000 bytes of "data", hides from its tracer, and uses the file again in that way.
#include <sys/prctl.h>

#include <string_view>

#include "tests/programs/observe.h"

int main(int argc, char** argv) {
  const std::string_view way = argc > 1 ? argv[1] : "";
  const int fd = open_data();
  char buffer[1000];
  read(fd, buffer, sizeof buffer);
  const char* mapped = way == "touch" ? map_file(fd, kSize, PROT_READ) : nullptr;
  prctl(PR_SET_DUMPABLE, way == "never" ? 1 : 0, 0, 0, 0);
  if (way == "map") mapped = map_file(fd, kSize, PROT_READ);
  if (mapped != nullptr) return *mapped == byte_at(0) ? 0 : 1;
  if (way == "open") return open("data", O_RDONLY) >= 0 ? 0 : 1;
  const bool is_whole = read(fd, buffer, sizeof buffer) == sizeof buffer;
  if (way == "for-a-while") prctl(PR_SET_DUMPABLE, 1, 0, 0, 0);
  return is_whole ? 0 : 1;
}
