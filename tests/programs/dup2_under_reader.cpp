// One thread reads a number while another points it at one file after another. No record may come twice, be
// skipped, or be another file's.
#include <atomic>

#include "tests/programs/observe.h"

constexpr int kOpenings = 400;
constexpr uint64_t kRecords = 1 << 17;

int main() {
  static uint64_t records[kRecords];
  const char* names[2] = {"data", "other"};
  for (const uint64_t which : {0, 1}) {
    for (uint64_t i = 0; i < kRecords; ++i) records[i] = 2 * i + which;
    const int fd = open(names[which], O_WRONLY | O_CREAT, 0600);
    write(fd, records, sizeof records);
    close(fd);
  }
  const int number = open("/dev/null", O_RDONLY);
  int files[kOpenings];
  std::atomic<int> started{0};
  std::atomic<bool> done{false};
  std::atomic<long> reads{0};
  long long delivered[2] = {};
  long wrong = 0;
  in_threads(2, [&] {
    uint64_t record = 0;
    if (started++ == 0) {
      for (int i = 0; i < kOpenings; ++i) {
        files[i] = open(names[i % 2], O_RDONLY);
        read(files[i], &record, sizeof record);
        dup2(files[i], number);
        for (const long seen = reads; reads == seen;) sched_yield();
      }
      done = true;
    }
    for (; !done; ++reads) {
      if (read(number, &record, sizeof record) != sizeof record) continue;
      wrong += record < 2 ? 1 : 0;
      ++delivered[record % 2];
      if (reads % 64 == 0) sched_yield();
    }
  });
  for (int i = 0; i < kOpenings; ++i) delivered[i % 2] -= lseek(files[i], 0, SEEK_CUR) / 8 - 1;
  SHOW(wrong);
  SHOW(delivered[0]);
  SHOW(delivered[1]);
}
