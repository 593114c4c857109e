// Reads 100 times, then ends in the way that its argument names.
#include <string_view>

#include "tests/programs/observe.h"

int main(int argc, char** argv) {
  const std::string_view way = argc > 1 ? argv[1] : "workers";
  if (way != "last" && way != "exec-again") make_file("data", kSize);
  const auto read_100_times = [] {
    const int fd = open("data", O_RDONLY);
    char buffer[1000];
    for (int i = 0; i < 100; ++i) read(fd, buffer, sizeof buffer);
  };
  read_100_times();
  for (int i = 0; way == "workers" && i < 3; ++i) SHOW(in_child(read_100_times));
  if (way == "exec") execl(argv[0], argv[0], "exec-again", nullptr);
  if (way == "exec-again") execle(argv[0], argv[0], "last", nullptr, static_cast<char**>(nullptr));
  if (way == "term") raise(SIGTERM);
  if (way == "kill") raise(SIGKILL);
}
