// What the cases share. Each case is a function that reads as a program in some public report did, or with
// `fixed`, as it did after the report's remedy. Both ways give the same sum. docs/case-book.md has the
// reports.
#pragma once

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <random>
#include <span>
#include <string>
#include <vector>

constexpr uint64_t kKiB = 1 << 10, kMiB = 1 << 20, kPage = 4 * kKiB;
using Bytes = std::span<const unsigned char>;

struct Case {
  const char* name;
  const char* cache;    // in which the problem shows
  const char* finding;  // that names its cause
  uint64_t (*run)(bool fixed);
};
std::span<const Case> cases_of_mappings();
std::span<const Case> cases_of_reads();
std::span<const Case> held_out_cases();

inline void require(bool holds, const char* what) {
  if (holds) return;
  perror(what);
  _exit(1);
}

// The file `data`, or another. A case scales its work to the file's size.
class Data {
 public:
  explicit Data(int flags = 0, const std::string& path = "data") : fd_(open(path.c_str(), O_RDONLY | flags)) {
    require(fd_ >= 0, path.c_str());
    size_ = static_cast<uint64_t>(lseek(fd_, 0, SEEK_END));
    lseek(fd_, 0, SEEK_SET);
  }
  Data(const Data&) = delete;
  Data& operator=(const Data&) = delete;
  ~Data() { close(fd_); }

  int fd() const { return fd_; }
  uint64_t size() const { return size_; }
  void advise(int advice, uint64_t offset = 0, uint64_t length = 0) const {
    posix_fadvise(fd_, static_cast<off_t>(offset), static_cast<off_t>(length), advice);
  }
  // Of up to 4 MiB. The bytes last until the next read.
  Bytes read(uint64_t offset, uint64_t length) const {
    alignas(kPage) static unsigned char buffer[4 * kMiB];
    const ssize_t got = pread(fd_, buffer, length, static_cast<off_t>(offset));
    require(got >= 0, "pread");
    return {buffer, static_cast<size_t>(got)};
  }
  Bytes map(int flags = 0, uint64_t offset = 0, uint64_t length = 0) const {
    length = length > 0 ? length : size_ - offset;
    void* start = mmap(nullptr, length, PROT_READ, MAP_SHARED | flags, fd_, static_cast<off_t>(offset));
    require(start != MAP_FAILED, "mmap");
    return {static_cast<const unsigned char*>(start), length};
  }

 private:
  int fd_;
  uint64_t size_ = 0;
};

// `bytes` must start on a page.
inline void advise(Bytes bytes, int advice) {
  madvise(const_cast<unsigned char*>(bytes.data()), bytes.size(), advice);
}
inline void unmap(Bytes bytes) { munmap(const_cast<unsigned char*>(bytes.data()), bytes.size()); }

// Looks at every cache line, as a light parser or checksum would.
inline uint64_t sum_of(Bytes bytes) {
  uint64_t sum = 0;
  for (size_t at = 0; at < bytes.size(); at += 64) sum += bytes[at];
  return sum;
}

// Offsets that are multiples of `unit`, the same in each run.
inline std::vector<uint64_t> scattered(uint64_t count, uint64_t unit, uint64_t within) {
  std::mt19937_64 random(count);
  std::vector<uint64_t> offsets(count);
  for (uint64_t& offset : offsets) offset = random() % (within / unit) * unit;
  return offsets;
}

// `case_book make` leaves as many files of 16 KiB in small/ as `data` has pieces of 128 KiB.
inline uint64_t small_files() { return Data().size() / (128 * kKiB); }
inline std::string small_file(uint64_t number) { return "small/" + std::to_string(number) + ".bin"; }
