// A new thread's first read must not allocate: it may come from inside the allocator, or interrupt it.
#include "tests/programs/observe.h"

extern "C" void* libc_malloc(size_t) asm("__libc_malloc");
extern "C" void* libc_calloc(size_t, size_t) asm("__libc_calloc");

static thread_local volatile int allocations = 0;

extern "C" void* malloc(size_t size) {
  allocations = allocations + 1;
  return libc_malloc(size);
}

extern "C" void* calloc(size_t count, size_t size) {
  allocations = allocations + 1;
  return libc_calloc(count, size);
}

int main() {
  const int fd = open_data();
  // glibc allocates for thread keys from the 33rd on.
  for (int i = 0; i < 40; ++i) {
    pthread_key_t key = 0;
    pthread_key_create(&key, nullptr);
  }
  in_threads(1, [&] {
    show_read(fd, 100);
    SHOW(allocations);
  });
}
