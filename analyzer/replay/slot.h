// A file that the player has open, with its mapping if the arm uses one.
#pragma once

#include <atomic>
#include <mutex>
#include <vector>

#include "analyzer/replay/manner.h"
#include "analyzer/replay/script.h"

namespace readshim {

// Names errno and ends the player at once, since other workers are running.
void require(bool condition, const char* action, const char* path);

// A byte of each cache line, as a program would use what it has read. The sums of a range's pages add up to
// that of the range.
inline uint64_t use_bytes(const unsigned char* bytes, uint64_t length) {
  uint64_t sum = length;
  for (uint64_t at = 0; at < length; at += 64) sum += bytes[at];
  return sum;
}

class Slot {
 public:
  // These three are for a time at which no worker runs.
  void prepare(const char* path, Opening opening, const Manner& manner);
  void advise_once_open(Step hint) { first_hints_.push_back(hint); }
  void warm(Step step);

  // Any worker may call it, and must before it calls the others.
  void open() {
    if (fd_.load(std::memory_order_acquire) < 0) [[unlikely]]
      open_file();
  }
  int fd() const { return fd_.load(std::memory_order_relaxed); }
  const char* path() const { return path_; }
  uint64_t size() const { return size_; }
  bool is_mapped() const { return mapping_ != nullptr; }

  // Returns the sum of the step's bytes: those in the mapping, or else those read into the buffer.
  uint64_t use(Step step, unsigned char* buffer) const;
  void advise(Step hint) const { advise(fd(), hint); }
  void close();

 private:
  void open_file();
  void advise(int fd, Step hint) const;
  void advise_mapping(int advice, uint64_t offset, uint64_t length) const;

  std::atomic<int> fd_ = -1;
  unsigned char* mapping_ = nullptr;
  uint64_t size_ = 0;
  const char* path_ = nullptr;
  Opening opening_;
  Manner manner_;
  std::vector<Step> first_hints_;
  std::mutex opening_lock_;
};

}  // namespace readshim
