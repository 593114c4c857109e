// pick_pages FILE read|ahead|map|scan COUNT
// Adds up one word from each of COUNT pages of a file, and prints the sum. The pages are scattered, and come
// by pread, by pread with POSIX_FADV_WILLNEED 32 reads ahead, or through a mapping. A scan reads the first
// ones.
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cinttypes>
#include <cstdio>
#include <cstdlib>
#include <random>
#include <string_view>
#include <vector>

int main(int argc, char** argv) {
  constexpr off_t kPage = 4096;
  constexpr size_t kAhead = 32;
  if (argc != 4) return 2;
  const std::string_view way = argv[2];
  const int fd = open(argv[1], O_RDONLY);
  const off_t size = lseek(fd, 0, SEEK_END);
  const void* mapping =
      way == "map" ? mmap(nullptr, static_cast<size_t>(size), PROT_READ, MAP_SHARED, fd, 0) : nullptr;
  if (size < 0 || mapping == MAP_FAILED) {
    perror(argv[1]);
    return 1;
  }
  std::vector<off_t> offsets;
  for (off_t offset = 0; offset + kPage <= size; offset += kPage) offsets.push_back(offset);
  // NOLINTNEXTLINE(cert-msc32-c,cert-msc51-cpp,bugprone-random-generator-seed): the same pages each run
  if (way != "scan") std::ranges::shuffle(offsets, std::mt19937(1));
  offsets.resize(std::min<size_t>(offsets.size(), std::strtoul(argv[3], nullptr, 10)));

  uint64_t sum = 0;
  size_t announced = 0;
  std::array<uint64_t, kPage / 8> page{};
  for (size_t i = 0; i < offsets.size(); ++i) {
    for (; way == "ahead" && announced < std::min(offsets.size(), i + kAhead); ++announced)
      posix_fadvise(fd, offsets[announced], kPage, POSIX_FADV_WILLNEED);
    if (mapping == nullptr && pread(fd, page.data(), kPage, offsets[i]) != kPage) return 1;
    sum += mapping != nullptr ? static_cast<const uint64_t*>(mapping)[offsets[i] / 8] : page[0];
  }
  printf("%" PRIu64 "\n", sum);
}
