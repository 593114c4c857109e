// scan read|direct|map|endpoints CHUNK_BYTES FILE: the scan lab's subject. It looks at one byte of each
// page that it gets, so that every arm does the same work with the data.
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <string_view>

int main(int argc, char** argv) {
  if (argc != 4) return 2;
  const std::string_view way = argv[1];
  const long chunk = strtol(argv[2], nullptr, 10);
  const long page = sysconf(_SC_PAGESIZE);
  const int fd = open(argv[3], O_RDONLY | (way == "direct" ? O_DIRECT : 0));
  const long size = lseek(fd, 0, SEEK_END);
  const bool maps = way == "map" || way == "endpoints";
  void* memory = maps ? mmap(nullptr, size, PROT_READ, MAP_SHARED, fd, 0)
                      : mmap(nullptr, chunk, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (lseek(fd, 0, SEEK_SET) != 0 || memory == MAP_FAILED) {
    perror(argv[3]);
    return 1;
  }
  const auto* bytes = static_cast<const unsigned char*>(memory);
  long sum = way == "endpoints" ? bytes[0] + bytes[size - 1] : 0;
  for (long got = way == "map" ? size : 0; way != "endpoints"; got = 0) {
    if (!maps) got = read(fd, memory, chunk);
    if (got < 0) return 1;
    if (got == 0) break;
    for (long at = 0; at < got; at += page) sum += bytes[at];
  }
  printf("%ld\n", sum);
}
