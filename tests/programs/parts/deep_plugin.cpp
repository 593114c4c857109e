#include <unistd.h>

extern "C" ssize_t read_in_plugin(int fd, void* buffer, size_t length) { return read(fd, buffer, length); }
