// Reads in flight, for one thread of the player.
//
// io_uring is the only call that queues buffered and direct reads alike. Threads that each wait for one read
// serve where it is barred, as in most containers, and where the shim has to see the reads.
#pragma once

#include <cstdint>
#include <memory>

namespace readshim {

// The queue knows it by its address until it has finished.
struct ReadRequest {
  int fd = -1;
  unsigned char* buffer = nullptr;
  uint32_t length = 0;
  uint64_t offset = 0;
  int64_t result = 0;  // negative: -errno
};

class ReadQueue {
 public:
  virtual ~ReadQueue() = default;
  // It may not start before submit() or finish_one(). The caller keeps within the queue's depth.
  virtual void add(ReadRequest& request) = 0;
  virtual void submit() = 0;
  // Waits for any one of those that were added. Null, with errno, if the queue has failed.
  virtual ReadRequest* finish_one() = 0;
};

// Null, with errno, if the kernel refuses.
std::unique_ptr<ReadQueue> make_read_ring(uint32_t depth);
// Throws std::system_error.
std::unique_ptr<ReadQueue> make_read_threads(uint32_t depth);

}  // namespace readshim
