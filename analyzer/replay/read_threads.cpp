#include <unistd.h>

#include <condition_variable>
#include <deque>
#include <mutex>
#include <thread>
#include <vector>

#include "analyzer/replay/read_queue.h"

namespace readshim {
namespace {

// Hands requests from one thread to another.
class Channel {
 public:
  void send(ReadRequest* request) {
    {
      const std::lock_guard lock(lock_);
      requests_.push_back(request);
    }
    has_one_.notify_one();
  }

  ReadRequest* receive() {
    std::unique_lock lock(lock_);
    has_one_.wait(lock, [&] { return !requests_.empty(); });
    ReadRequest* request = requests_.front();
    requests_.pop_front();
    return request;
  }

 private:
  std::mutex lock_;
  std::condition_variable has_one_;
  std::deque<ReadRequest*> requests_;
};

class ReadThreads : public ReadQueue {
 public:
  ReadThreads() = default;
  ReadThreads(const ReadThreads&) = delete;
  ReadThreads& operator=(const ReadThreads&) = delete;
  ~ReadThreads() override {
    for (size_t i = 0; i < threads_.size(); ++i) waiting_.send(nullptr);
    for (std::thread& thread : threads_) thread.join();
  }

  void add_thread() {
    threads_.emplace_back([this] {
      while (ReadRequest* request = waiting_.receive()) {
        const ssize_t got =
            pread(request->fd, request->buffer, request->length, static_cast<off_t>(request->offset));
        request->result = got >= 0 ? got : -errno;
        finished_.send(request);
      }
    });
  }

  void add(ReadRequest& request) override { waiting_.send(&request); }
  void submit() override {}
  ReadRequest* finish_one() override { return finished_.receive(); }

 private:
  Channel waiting_;
  Channel finished_;
  std::vector<std::thread> threads_;
};

}  // namespace

std::unique_ptr<ReadQueue> make_read_threads(uint32_t depth) {
  auto queue = std::make_unique<ReadThreads>();
  for (uint32_t i = 0; i < depth; ++i) queue->add_thread();
  return queue;
}

}  // namespace readshim
