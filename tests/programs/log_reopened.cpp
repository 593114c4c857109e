// freopen for appending uses a passing descriptor, whose number then becomes another file.
#include "tests/programs/observe.h"

int main() {
  show_read(open_data(), 1000);
  make_file("log", kSize);
  SHOW(freopen("log", "a", stderr) != nullptr);
  char name[] = "otherXXXXXX";
  const int other = mkstemp(name);
  append(name, kSize);
  const int reader = open(name, O_RDONLY);
  show_read(reader, 1000);
  pwrite(other, "new", 3, 1500);
  show_read(reader, 1000);
}
