// Built twice, with different names and frame sizes, to be loaded in turn at one address.
#include <unistd.h>

#ifndef PLUGIN
#define PLUGIN first_plugin
#endif

[[gnu::noinline]] long PLUGIN(int fd) {
  char buffer[sizeof __func__ * 512];
  throw pread(fd, buffer, 100, 0);
}

extern "C" long plugin_main(int fd) {
  try {
    return PLUGIN(fd);
  } catch (const ssize_t& got) {
    return got;
  }
}
