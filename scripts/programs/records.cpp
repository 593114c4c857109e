// records FILE map|read COUNT BYTES [random] [populate] [fork]
// Copies different records out of a file in scattered order, as a data loader does, through a mapping or by
// pread. Prints a sum of them and the seconds that it took. `random` advises the kernel so, `populate`
// prefaults the mapping, and with `fork` two children share the records.
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cinttypes>
#include <cstdio>
#include <cstring>
#include <numeric>
#include <random>
#include <string_view>
#include <vector>

int main(int argc, char** argv) {
  if (argc < 5) return 2;
  const auto says = [&](std::string_view word) {
    return std::find(argv + 2, argv + argc, word) != argv + argc;
  };
  const int fd = open(argv[1], O_RDONLY);
  const auto size = static_cast<uint64_t>(std::max<off_t>(lseek(fd, 0, SEEK_END), 0));
  const uint64_t count = std::strtoull(argv[3], nullptr, 10);
  std::vector<unsigned char> record(std::max(1ULL, std::strtoull(argv[4], nullptr, 10)));
  // Every other record, so that no two are neighbours.
  std::vector<uint64_t> order(size / record.size() / 2);
  if (order.size() < count) return 2;
  std::iota(order.begin(), order.end(), 0);
  std::shuffle(order.begin(), order.end(), std::mt19937(count));

  const auto start = std::chrono::steady_clock::now();
  void* mapping =
      says("map") ? mmap(nullptr, size, PROT_READ, MAP_SHARED | (says("populate") ? MAP_POPULATE : 0), fd, 0)
                  : nullptr;
  if (mapping == MAP_FAILED) return 1;
  if (says("random"))
    mapping != nullptr ? madvise(mapping, size, MADV_RANDOM) : posix_fadvise(fd, 0, 0, POSIX_FADV_RANDOM);
  uint64_t first = 0;
  uint64_t end = count;
  if (says("fork")) {
    if (fork() == 0) {
      end = count / 2;
    } else if (fork() == 0) {
      first = count / 2;
    } else {
      while (wait(nullptr) > 0) {
      }
      return 0;
    }
  }
  uint64_t sum = 0;
  for (uint64_t i = first; i < end; ++i) {
    const uint64_t offset = 2 * order[i] * record.size();
    if (mapping != nullptr) {
      std::memcpy(record.data(), static_cast<const char*>(mapping) + offset, record.size());
    } else if (pread(fd, record.data(), record.size(), static_cast<off_t>(offset)) < 0) {
      return 1;
    }
    for (size_t at = 0; at < record.size(); at += 64) sum += record[at];
  }
  if (mapping != nullptr) munmap(mapping, size);
  printf("%" PRIu64 " in %.6f s\n", sum,
         std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
}
