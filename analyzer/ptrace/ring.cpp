#include "analyzer/ptrace/ring.h"

#include <algorithm>
#include <cstring>

namespace readshim::outside {
namespace {

// Older headers lack these.
constexpr uint32_t kWideRequests = 1U << 10;      // IORING_SETUP_SQE128
constexpr uint32_t kWideResults = 1U << 11;       // IORING_SETUP_CQE32
constexpr uint32_t kOwnMemory = 1U << 14;         // IORING_SETUP_NO_MMAP
constexpr uint32_t kNoIndexArray = 1U << 16;      // IORING_SETUP_NO_SQARRAY
constexpr uint32_t kFirstUnknownFlag = 1U << 18;  // from here on, they change how the queues are laid out
constexpr uint8_t kNoResultOnSuccess = 1U << 6;   // IOSQE_CQE_SKIP_SUCCESS
constexpr uint8_t kReadvFixed = 60;               // IORING_OP_READV_FIXED

// The last field of either set of offsets, whose name has changed.
template <class Offsets>
uint64_t address_in(const Offsets& offsets) {
  uint64_t address = 0;
  std::memcpy(&address, bytes_of(offsets).data() + sizeof offsets - sizeof address, sizeof address);
  return address;
}

std::optional<uint32_t> word_at(const RingMemory& memory, pid_t thread, uint64_t offset) {
  uint32_t word = 0;
  return memory.read(thread, offset, &word, sizeof word) ? std::optional(word) : std::nullopt;
}

}  // namespace

// struct io_uring_sqe, with one name for each of its unions.
struct Ring::Request {
  uint8_t operation;
  uint8_t flags;
  uint16_t priority;
  int32_t fd;
  uint64_t offset;
  uint64_t address;
  uint32_t length;
  uint32_t operation_flags;
  uint64_t user_data;
  uint32_t buffer_and_personality;
  uint32_t slot_or_source;  // a slot of the table + 1; for a splice, the descriptor that it reads
};

Ring::Ring(TraceWriter& trace, CallLog& log, FileNames& names, const io_uring_params& layout)
    : trace_(trace),
      log_(log),
      names_(names),
      layout_(layout),
      is_understood_(layout.flags < kFirstUnknownFlag),
      flights_(log) {
  if ((layout.flags & IORING_SETUP_SQPOLL) != 0) trace.note_gap(abi::kGapPolledRing);
  if ((layout.flags & kOwnMemory) == 0) return;
  requests_ = RingMemory(address_in(layout.sq_off));
  submissions_ = RingMemory(address_in(layout.cq_off));
}

void Ring::add_memory(uint64_t offset, RingMemory memory) {
  (offset == IORING_OFF_SQES      ? requests_
   : offset == IORING_OFF_CQ_RING ? completions_
                                  : submissions_) = std::move(memory);
}

void Ring::remove_memory(pid_t thread, Range range) {
  for (RingMemory* memory : {&submissions_, &completions_, &requests_}) {
    if (!*memory || memory->address() < range.begin || memory->address() >= range.end) continue;
    collect_results(thread);
    *memory = {};
  }
}

void Ring::collect_results(pid_t thread) {
  // Both queues are in one piece of memory, which a program may map once or twice.
  const RingMemory& memory = completions_ ? completions_ : submissions_;
  const auto tail = is_understood_ ? word_at(memory, thread, layout_.cq_off.tail) : std::nullopt;
  if (!tail) return;
  const uint64_t stride = (layout_.flags & kWideResults) != 0 ? 32 : 16;
  const uint32_t first = std::exchange(next_result_, *tail);
  struct Result {
    uint64_t user_data;
    int32_t value;
    uint32_t flags;
  };
  std::vector<Result> results(flights_.empty() ? 0 : std::min(*tail - first, layout_.cq_entries));
  for (uint32_t i = 0; i < results.size(); ++i) {
    const uint64_t offset = layout_.cq_off.cqes + (first + i) % layout_.cq_entries * stride;
    if (!memory.read(thread, offset, &results[i], sizeof(Result))) return flights_.forget_all();
  }
  // If the queue has gone all the way round, before or while we looked, some were written over.
  if (word_at(memory, thread, layout_.cq_off.tail).value_or(*tail) - first > layout_.cq_entries)
    return flights_.forget_all();
  for (const Result& result : results) {
    if ((result.flags & IORING_CQE_F_MORE) == 0) flights_.end(result.user_data, result.value);
  }
}

void Ring::enter(const Syscall& call) {
  if ((layout_.flags & IORING_SETUP_SQPOLL) != 0) return;
  collect_results(call.thread);
  if (!is_understood_ || !read_requests(call)) trace_.note_gap(abi::kGapIoUring);
}

bool Ring::read_requests(const Syscall& call) {
  const RingMemory& queue = submissions_ ? submissions_ : completions_;
  const auto head = word_at(queue, call.thread, layout_.sq_off.head);
  const auto tail = word_at(queue, call.thread, layout_.sq_off.tail);
  if (!head || !tail) return false;
  const uint32_t waiting = std::min(*tail - *head, layout_.sq_entries);
  const uint32_t count = std::min(waiting, static_cast<uint32_t>(call.arguments[1]));
  // We have seen those that an earlier call left in the queue, or that another thread is submitting now.
  if (next_request_ - *head > waiting) next_request_ = *head;
  const uint64_t stride = (layout_.flags & kWideRequests) != 0 ? 128 : 64;
  for (Targets targets; next_request_ - *head < count; ++next_request_) {
    std::optional<uint32_t> index = next_request_ % layout_.sq_entries;
    if ((layout_.flags & kNoIndexArray) == 0)
      index = word_at(queue, call.thread, layout_.sq_off.array + *index * sizeof(uint32_t));
    if (index >= layout_.sq_entries) continue;  // the kernel drops it
    Request request{};
    if (!index || !requests_.read(call.thread, *index * stride, &request, sizeof request)) return false;
    const auto read = follow(call, request, targets);
    if ((request.flags & kNoResultOnSuccess) == 0) flights_.begin(request.user_data, read);
  }
  return true;
}

const Target* Ring::target_of(pid_t thread, int fd, bool is_registered, Targets& targets) {
  const Target* target = nullptr;
  if (!is_registered) {
    std::optional<Target>& known = targets[fd];
    if (!known) known = find_target(names_, {thread, fd});
    if (known) target = &*known;
  } else if (const auto found = files_.find(static_cast<uint32_t>(fd)); found != files_.end()) {
    target = &found->second;
  } else {
    trace_.note_gap(abi::kGapIoUring);  // the ring opened it itself, and no descriptor ever showed it
  }
  return target != nullptr && target->file ? target : nullptr;
}

std::optional<CallLog::Ticket> Ring::follow(const Syscall& call, const Request& request, Targets& targets) {
  const auto own_target = [&] {
    return target_of(call.thread, request.fd, (request.flags & IOSQE_FIXED_FILE) != 0, targets);
  };
  const auto read = [&](const Target* target, uint64_t offset, uint64_t length) {
    return target != nullptr
               ? std::optional(submit_read(log_, *target, call.as(abi::Op::uring_read, offset, length)))
               : std::nullopt;
  };
  switch (request.operation) {
    case IORING_OP_READ:
    case IORING_OP_READ_FIXED:
      return read(own_target(), request.offset, request.length);
    case IORING_OP_READV:
    case kReadvFixed:
      return read(own_target(), request.offset, vector_length(call.thread, request.address, request.length));
    case IORING_OP_SPLICE:
      return read(target_of(call.thread, static_cast<int>(request.slot_or_source),
                            (request.operation_flags & SPLICE_F_FD_IN_FIXED) != 0, targets),
                  request.address, request.length);
    case IORING_OP_FADVISE:
      if (const Target* target = own_target()) {
        abi::Call hint = call.as(abi::Op::fadvise, request.offset,
                                 request.address != 0 ? request.address : request.length);
        hint.file = target->file->fact.id;
        hint.kind.argument = static_cast<uint8_t>(request.operation_flags);
        log_.add(hint, 0);
      }
      break;
    case IORING_OP_FILES_UPDATE:
      // UINT32_MAX lets the kernel pick free slots.
      if (const auto first = static_cast<uint32_t>(request.offset); first != UINT32_MAX)
        register_files(call.thread, first, request.address, request.length);
      break;
    case IORING_OP_OPENAT:
    case IORING_OP_OPENAT2:
    case IORING_OP_ACCEPT:
    case IORING_OP_CLOSE:
      if (request.slot_or_source != 0) files_.erase(request.slot_or_source - 1);
      break;
    default:
      break;
  }
  return std::nullopt;
}

void Ring::register_files(pid_t thread, uint32_t first, uint64_t address, uint32_t count) {
  constexpr uint32_t kMostSlots = 1 << 20;
  if (first >= kMostSlots || count > kMostSlots) return;
  uint32_t slot = first;
  for (const int32_t fd : read_array<int32_t>(thread, address, count)) {
    if (const auto target = find_target(names_, {thread, fd})) {
      files_[slot] = *target;
    } else if (fd != IORING_REGISTER_FILES_SKIP) {
      files_.erase(slot);
    }
    ++slot;
  }
}

}  // namespace readshim::outside
