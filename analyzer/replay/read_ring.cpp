#include <linux/io_uring.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>

#include "analyzer/base/file.h"
#include "analyzer/replay/read_queue.h"

namespace readshim {
namespace {

class ReadRing : public ReadQueue {
 public:
  ReadRing(File ring, const io_uring_params& layout)
      : ring_(std::move(ring)),
        layout_(layout),
        queues_(map(queue_bytes(), IORING_OFF_SQ_RING)),
        entries_(map(entry_bytes(), IORING_OFF_SQES)) {}
  ReadRing(const ReadRing&) = delete;
  ReadRing& operator=(const ReadRing&) = delete;
  ~ReadRing() override {
    if (queues_ != MAP_FAILED) munmap(queues_, queue_bytes());
    if (entries_ != MAP_FAILED) munmap(entries_, entry_bytes());
  }

  bool is_mapped() const { return queues_ != MAP_FAILED && entries_ != MAP_FAILED; }

  void add(ReadRequest& request) override {
    const uint32_t tail = counter(layout_.sq_off.tail).load(std::memory_order_relaxed);
    const uint32_t index = tail % layout_.sq_entries;
    io_uring_sqe& entry = static_cast<io_uring_sqe*>(entries_)[index] = {};
    entry.opcode = IORING_OP_READ;
    entry.fd = request.fd;
    entry.addr = reinterpret_cast<uint64_t>(request.buffer);
    entry.len = request.length;
    entry.off = request.offset;
    entry.user_data = reinterpret_cast<uint64_t>(&request);
    at<uint32_t>(layout_.sq_off.array)[index] = index;
    counter(layout_.sq_off.tail).store(tail + 1, std::memory_order_release);
    ++unsubmitted_;
  }

  // What the kernel does not take now is offered again by finish_one(), which reports a failure.
  void submit() override {
    if (unsubmitted_ > 0) enter(0);
  }

  ReadRequest* finish_one() override {
    const uint32_t head = counter(layout_.cq_off.head).load(std::memory_order_relaxed);
    while (counter(layout_.cq_off.tail).load(std::memory_order_acquire) == head) {
      if (!enter(1) && errno != EINTR && errno != EAGAIN) return nullptr;
    }
    const io_uring_cqe& completion = at<io_uring_cqe>(layout_.cq_off.cqes)[head % layout_.cq_entries];
    auto* request = reinterpret_cast<ReadRequest*>(completion.user_data);
    request->result = completion.res;
    counter(layout_.cq_off.head).store(head + 1, std::memory_order_release);
    return request;
  }

 private:
  size_t queue_bytes() const {
    return std::max(layout_.sq_off.array + layout_.sq_entries * sizeof(uint32_t),
                    layout_.cq_off.cqes + layout_.cq_entries * sizeof(io_uring_cqe));
  }
  size_t entry_bytes() const { return layout_.sq_entries * sizeof(io_uring_sqe); }
  void* map(size_t bytes, off_t part) const {
    return mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_POPULATE, ring_.fd(), part);
  }
  template <class Item>
  Item* at(uint32_t offset) const {
    return reinterpret_cast<Item*>(static_cast<char*>(queues_) + offset);
  }
  std::atomic_ref<uint32_t> counter(uint32_t offset) const { return std::atomic_ref(*at<uint32_t>(offset)); }

  bool enter(uint32_t to_wait_for) {
    const long taken = syscall(SYS_io_uring_enter, ring_.fd(), unsubmitted_, to_wait_for,
                               to_wait_for > 0 ? IORING_ENTER_GETEVENTS : 0, nullptr, 0);
    unsubmitted_ -= static_cast<uint32_t>(std::max(taken, 0L));
    return taken >= 0;
  }

  File ring_;
  io_uring_params layout_;
  void* queues_;
  void* entries_;
  uint32_t unsubmitted_ = 0;
};

}  // namespace

std::unique_ptr<ReadQueue> make_read_ring(uint32_t depth) {
  io_uring_params layout{};
  File file(static_cast<int>(syscall(SYS_io_uring_setup, depth, &layout)));
  if (!file) return nullptr;
  // Linux 5.6 brought this feature together with IORING_OP_READ. By then one mapping held both queues.
  errno = ENOSYS;
  if ((layout.features & IORING_FEAT_RW_CUR_POS) == 0) return nullptr;
  auto ring = std::make_unique<ReadRing>(std::move(file), layout);
  return ring->is_mapped() ? std::move(ring) : nullptr;
}

}  // namespace readshim
