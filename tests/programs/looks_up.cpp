// looks_up read|map COUNT PAGES [scan]: uses COUNT pages at random among the first PAGES of "data". With
// `scan`, it goes through "log" in order meanwhile.
#include <random>
#include <string_view>

#include "tests/programs/observe.h"

int main(int argc, char** argv) {
  const int data = open("data", O_RDONLY);
  const int log = argc > 4 ? open("log", O_RDONLY) : -1;
  const volatile char* map =
      std::string_view(argv[1]) == "map" ? map_file(data, lseek(data, 0, SEEK_END), PROT_READ) : nullptr;
  const long pages = strtol(argv[3], nullptr, 10);
  std::minstd_rand random(1);
  char page[4096];
  for (long left = strtol(argv[2], nullptr, 10); left > 0; --left) {
    const long at = static_cast<long>(random()) % pages * 4096;
    if (map == nullptr) pread(data, page, sizeof page, at);
    if (map != nullptr) map[at], usleep(100);
    if (log >= 0) read(log, page, sizeof page);
  }
  _exit(0);
}
