// outlives_first_thread FILE [killed]: a thread touches all of a mapped file after the first thread has
// ended. With a second argument, it then gives the launcher time to sample it, and is killed.
#include "tests/programs/observe.h"

namespace {

pthread_t first_thread;
bool is_killed = false;

void* touch(void* path) {
  pthread_join(first_thread, nullptr);
  const int fd = open(static_cast<const char*>(path), O_RDONLY);
  const long size = lseek(fd, 0, SEEK_END);
  const volatile char* bytes = map_file(fd, size, PROT_READ);
  for (long at = 0; at < size; at += 4096) (void)bytes[at];
  if (!is_killed) return nullptr;
  usleep(1'500'000);  // thirty times the period of the samples
  raise(SIGKILL);
  return nullptr;
}

}  // namespace

int main(int argc, char** argv) {
  if (argc < 2) return 0;
  first_thread = pthread_self();
  is_killed = argc > 2;
  pthread_t thread;
  pthread_create(&thread, nullptr, touch, argv[1]);
  pthread_exit(nullptr);
}
