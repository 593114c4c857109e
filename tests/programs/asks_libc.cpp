// Prints what a program can learn of its C library by asking for functions, and then ends as its argument
// says: by returning 3 from main, or by exit(4). A thread and stdio read the file meanwhile.
#include <dlfcn.h>

#include "tests/programs/observe.h"

// Under other names, since the headers may declare them too.
[[gnu::weak]] void weak_statx() asm("statx");
[[gnu::weak]] void weak_execveat() asm("execveat");
[[gnu::weak]] void weak_getcontext() asm("getcontext");

int main(int argc, char** /*argv*/) {
  for (void (*function)() : {weak_statx, weak_execveat, weak_getcontext}) SHOW(function != nullptr);
  for (const char* name :
       {"statx", "close_range", "copy_file_range", "preadv2", "_Fork", "swapcontext", "fstat", "read"})
    show(name, dlsym(RTLD_DEFAULT, name) != nullptr ? 1 : 0, 0);
  const int fd = open_data();
  in_threads(1, [&] { show_pread(fd, 100'000, 0); });
  static char buffer[50'000];
  FILE* stream = fopen("data", "r");
  SHOW(fread(buffer, 1, sizeof buffer, stream));
  SHOW(checksum(buffer, sizeof buffer));
  SHOW(pclose(popen("exit 5", "r")));
  if (argc > 1) exit(4);
  return 3;
}
