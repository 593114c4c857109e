// Threads that are cancelled in a read, that have the least stack, and that are very many.
#include <sys/resource.h>

#include "tests/programs/observe.h"

static int fd = -1;

static void* read_once(void* reopen) {
  char byte = 0;
  return pread(reopen != nullptr ? open("data", O_RDONLY) : fd, &byte, 1, 77) == 1 && byte == byte_at(77)
             ? nullptr
             : &fd;
}

static void* read_for_ever(void* /*unused*/) {
  while (true) read_once(nullptr);
}

int main() {
  fd = open_data();
  pthread_t thread;
  void* result = nullptr;
  for (int i = 0; i < 10; ++i) {
    pthread_create(&thread, nullptr, read_for_ever, nullptr);
    usleep(1000);
    pthread_cancel(thread);
    pthread_join(thread, &result);
    SHOW(result == PTHREAD_CANCELED);
  }
  pthread_attr_t small;
  pthread_attr_init(&small);
  pthread_attr_setstacksize(&small, PTHREAD_STACK_MIN);
  long failures = 0;
  for (int i = 0; i < 10'000; ++i) {
    pthread_create(&thread, &small, read_once, i == 0 ? &small : nullptr);
    pthread_join(thread, &result);
    failures += result != nullptr ? 1 : 0;
  }
  SHOW(failures);
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  SHOW(usage.ru_maxrss < 32L * 1024);
}
