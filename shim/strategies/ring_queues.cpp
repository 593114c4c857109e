#include "shim/strategies/ring_queues.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "shim/base/sys.h"
#include "shim/trace/trace_file.h"

namespace readshim::shim {
namespace {

char* map_part(int fd, size_t size, uint64_t offset) {
  // The kernel refuses an address for a ring, so map_apart() cannot be used.
  char* memory = sys::map(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, offset);
  if (memory != nullptr) sys::call(SYS_madvise, memory, size, MADV_DONTFORK);
  return memory;
}

// Older headers call the field reserved.
template <class Offsets>
void set_address(Offsets& offsets, const void* address) {
  std::memcpy(reinterpret_cast<char*>(&offsets + 1) - sizeof address, &address, sizeof address);
}

}  // namespace

size_t RingQueues::size() const {
  return std::max({sys::page_size(), layout_.sq_off.array + layout_.sq_entries * sizeof(uint32_t),
                   layout_.cq_off.cqes + layout_.cq_entries * sizeof(io_uring_cqe)});
}

void RingQueues::offer_memory(io_uring_params& layout) {
  constexpr uint32_t kNoMmap = 1U << 14;
  queues_ = sys::allocate(2 * sys::page_size());
  if (queues_ == nullptr) return;
  sys::call(SYS_madvise, queues_, 2 * sys::page_size(), MADV_DONTFORK);
  entry_ = reinterpret_cast<io_uring_sqe*>(queues_ + sys::page_size());
  layout.flags |= kNoMmap;
  set_address(layout.cq_off, queues_);
  set_address(layout.sq_off, entry_);
}

bool RingQueues::map(int fd, const io_uring_params& layout) {
  layout_ = layout;
  if (queues_ != nullptr) return true;
  note_gap(abi::kOwnRing);
  queues_ = map_part(fd, size(), IORING_OFF_SQ_RING);
  if (queues_ != nullptr)
    entry_ = reinterpret_cast<io_uring_sqe*>(map_part(fd, sizeof *entry_, IORING_OFF_SQES));
  if (entry_ == nullptr) unmap();
  return entry_ != nullptr;
}

void RingQueues::unmap() {
  if (queues_ != nullptr) sys::unmap(std::exchange(queues_, nullptr), size());
  if (entry_ != nullptr) sys::unmap(std::exchange(entry_, nullptr), sizeof *entry_);
}

void RingQueues::push(const io_uring_sqe& request) {
  *entry_ = request;
  counter(layout_.sq_off.tail) += 1;
}

std::optional<RingQueues::Completion> RingQueues::pop() {
  const uint32_t head = counter(layout_.cq_off.head);
  if (counter(layout_.cq_off.tail) == head) return std::nullopt;
  const auto* completions = reinterpret_cast<const io_uring_cqe*>(queues_ + layout_.cq_off.cqes);
  const io_uring_cqe& first = completions[head % layout_.cq_entries];
  const Completion completion{first.user_data, first.res};
  counter(layout_.cq_off.head) = head + 1;
  return completion;
}

int direct_flags(int fd) {
  return O_RDONLY | O_DIRECT | static_cast<int>(std::max(sys::call(SYS_fcntl, fd, F_GETFL), 0L) & O_NOATIME);
}

io_uring_sqe request_to_open(const char* path, int flags, uint32_t slot) {
  io_uring_sqe request{};
  request.opcode = IORING_OP_OPENAT;
  request.fd = AT_FDCWD;
  request.addr = reinterpret_cast<uint64_t>(path);
  request.open_flags = flags;
  request.file_index = slot + 1;
  return request;
}

io_uring_sqe request_to_read(int file, char* buffer, size_t length, uint64_t offset) {
  io_uring_sqe request{};
  request.opcode = IORING_OP_READ;
  request.fd = file;
  request.addr = reinterpret_cast<uint64_t>(buffer);
  request.len = static_cast<uint32_t>(length);
  request.off = offset;
  return request;
}

}  // namespace readshim::shim
