// paired_reads FILE SIZE random|sequential CALLS BASELINE [DEPTH]
// Times reads through whatever is preloaded against a baseline that goes past it, in alternating bursts.
// Prints the median ratio of the rounds, and the median nanoseconds that a call adds. BASELINE is one of:
//   plain    libc's own call            direct   libc's own call, with O_DIRECT
//   copy     a copy from a mapping      thread   one thread's calls, against those of two on one descriptor
//   none     no baseline: make the calls once, and print the process's private memory in KiB
#include <dlfcn.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <functional>
#include <string>
#include <thread>
#include <vector>

namespace {

// A round sums many bursts, so that a cost which is paid only now and then, such as growing a trace, counts.
constexpr int kRounds = 21;
constexpr int kBurstsInARound = 30;

struct Workload {
  long file_size;
  long size;
  bool random;
  long calls;

  // Calls read(buffer, offset), and returns the nanoseconds for each.
  template <class Read>
  double time(uint64_t seed, Read read) const {
    alignas(4096) char buffer[65536];
    const uint64_t blocks = file_size / size;
    const auto start = std::chrono::steady_clock::now();
    for (long i = 0; i < calls; ++i) {
      seed = seed * 6364136223846793005 + 1442695040888963407;
      if (read(buffer, static_cast<long>(random ? (seed >> 32) * blocks >> 32 : i) * size) != size) abort();
      asm volatile("" : : "r"(buffer), "r"(buffer[0]) : "memory");
    }
    return std::chrono::duration<double, std::nano>(std::chrono::steady_clock::now() - start).count() /
           static_cast<double>(calls);
  }

  double time_calls(uint64_t seed, int fd, decltype(&read) read_next, decltype(&pread) read_at) const {
    lseek(fd, 0, SEEK_SET);
    return time(seed, [&](char* buffer, long offset) {
      return random ? read_at(fd, buffer, size, offset) : read_next(fd, buffer, size);
    });
  }
};

// The shim stands in for libc's public names however they are looked up, so these are its private ones.
#define FROM_LIBC(name, private_name) reinterpret_cast<decltype(&(name))>(dlsym(RTLD_DEFAULT, #private_name))

double median(std::vector<double> values) {
  std::ranges::sort(values);
  return values[values.size() / 2];
}

[[gnu::noinline]] double at_depth(long depth, const std::function<double()>& run) {
  const volatile double result = depth > 0 ? at_depth(depth - 1, run) : run();
  return result;
}

long private_memory_kib() {
  std::ifstream status("/proc/self/status");
  for (std::string word; status >> word && word != "RssAnon:";) {
  }
  long kib = 0;
  status >> kib;
  return kib;
}

}  // namespace

int main(int argc, char** argv) {
  if (argc < 6) return 2;
  const std::string baseline = argv[5];
  const int fd = open(argv[1], O_RDONLY);
  const int own_fd =
      FROM_LIBC(open, __open64_nocancel)(argv[1], O_RDONLY | (baseline == "direct" ? O_DIRECT : 0));
  const Workload work{lseek(fd, 0, SEEK_END), strtol(argv[2], nullptr, 10), argv[3][0] == 'r',
                      strtol(argv[4], nullptr, 10)};
  const long depth = argc > 6 ? strtol(argv[6], nullptr, 10) : 0;
  const auto* map = static_cast<const char*>(
      FROM_LIBC(mmap, __mmap)(nullptr, work.file_size, PROT_READ, MAP_SHARED, own_fd, 0));
  if (map == MAP_FAILED) return 1;

  const auto subject = [&](uint64_t seed) {
    return at_depth(depth, [&] { return work.time_calls(seed, fd, read, pread); });
  };
  const auto other = [&](uint64_t seed) {
    if (baseline == "copy") {
      return work.time(seed, [&](char* buffer, long offset) {
        return memcpy(buffer, map + offset, work.size) != nullptr ? work.size : 0;
      });
    }
    if (baseline != "thread")
      return work.time_calls(seed, own_fd, FROM_LIBC(read, __read_nocancel),
                             FROM_LIBC(pread, __pread64_nocancel));
    double second = 0;
    std::thread helper([&] { second = subject(~seed); });
    const double first = subject(seed);
    helper.join();
    return 1 / (1 / first + 1 / second);
  };
  if (baseline == "none") {
    subject(1);
    printf("%ld\n", private_memory_kib());
    return 0;
  }
  std::vector<double> ratios;
  std::vector<double> added;
  uint64_t seed = 0;
  for (int round = 0; round < kRounds; ++round) {
    double ours = 0;
    double theirs = 0;
    for (int burst = 0; burst < kBurstsInARound; ++burst) {
      if (burst % 2 == 0) theirs += other(++seed);
      ours += subject(++seed);
      if (burst % 2 != 0) theirs += other(++seed);
    }
    ratios.push_back(ours / theirs);
    added.push_back((ours - theirs) / kBurstsInARound);
  }
  printf("%.3f %.0f\n", median(ratios), median(added));
}
