#include "analyzer/ptrace/ring.h"

#include <algorithm>
#include <cstring>

#include "analyzer/ptrace/corrections.h"

namespace readshim::outside {
namespace {

// Older headers lack these.
constexpr uint32_t kWideRequests = 1U << 10;      // IORING_SETUP_SQE128
constexpr uint32_t kWideResults = 1U << 11;       // IORING_SETUP_CQE32
constexpr uint32_t kOwnMemory = 1U << 14;         // IORING_SETUP_NO_MMAP
constexpr uint32_t kNoIndexArray = 1U << 16;      // IORING_SETUP_NO_SQARRAY
constexpr uint32_t kFirstUnknownFlag = 1U << 18;  // from here on, they change how the queues are laid out
constexpr uint32_t kOfLinux517 = 1U << 11;        // IORING_FEAT_CQE_SKIP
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

// The counters of a queue wrap around.
int32_t distance(uint32_t from, uint32_t to) { return static_cast<int32_t>(to - from); }

// struct io_uring_cqe, without its wide part.
struct Result {
  uint64_t user_data;
  int32_t value;
  uint32_t flags;
};

// The kernel does not order reads at one position, and other calls may move it too. So such reads get offsets
// only if the position has moved by just the sum of their results.
void end_flights(Flights& flights, const std::vector<Result>& results) {
  struct Ended {
    QueuedRead read;
    int32_t result;
    int64_t offset;
  };
  std::vector<Ended> ended;
  for (const Result& result : results) {
    if ((result.flags & IORING_CQE_F_MORE) != 0) continue;
    const QueuedRead read = flights.end(result.user_data);
    if (!read) continue;
    ended.push_back({read, result.value, read.position ? read.position->expected : 0});
    if (read.position) read.position->expected += std::max(result.value, 0);
  }
  for (const auto& [read, result, offset] : ended) {
    if (read.position && read.position->descriptor.state().position == read.position->expected)
      read.log->set_offset(read.ticket, offset);
    read.log->complete(read.ticket, result);
  }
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
    : trace_(trace), log_(log), names_(names), layout_(layout) {
  shared_->is_understood = layout.flags < kFirstUnknownFlag;
  if ((layout.flags & IORING_SETUP_SQPOLL) != 0) trace.note_gap(abi::kGapPolledRing);
  if ((layout.flags & kOwnMemory) == 0) return;
  requests_ = RingMemory(address_in(layout.sq_off));
  submissions_ = RingMemory(address_in(layout.cq_off));
}

Ring::Ring(TraceWriter& trace, CallLog& log, FileNames& names, const Ring& parents)
    : trace_(trace),
      log_(log),
      names_(names),
      layout_(parents.layout_),
      shared_(parents.shared_),
      submissions_(parents.submissions_.inherited()),
      completions_(parents.completions_.inherited()),
      requests_(parents.requests_.inherited()) {
  if ((layout_.flags & IORING_SETUP_SQPOLL) != 0) trace.note_gap(abi::kGapPolledRing);
}

void Ring::add_memory(uint64_t offset, RingMemory memory) {
  (offset == IORING_OFF_SQES      ? requests_
   : offset == IORING_OFF_CQ_RING ? completions_
                                  : submissions_) = std::move(memory);
}

void Ring::remove_memory(pid_t thread, Range range) {
  for (RingMemory* memory : {&submissions_, &completions_, &requests_}) {
    if (!memory->starts_in(range)) continue;
    catch_up(thread);
    *memory = {};
  }
}

void Ring::set_stays_in_parent(Range range, bool stays) {
  for (RingMemory* memory : {&submissions_, &completions_, &requests_}) {
    if (memory->starts_in(range)) memory->set_stays_in_parent(stays);
  }
}

// A server's children may each inherit hundreds of rings and use one, so the others cost no look.
void Ring::catch_up(pid_t thread) {
  if (!has_submitted_ || !shared_->is_understood) return;
  const auto head = word_at(submission_queue(), thread, layout_.sq_off.head);
  if (head && distance(shared_->next_request, *head) > 0) {
    trace_.note_gap(abi::kGapIoUring);
    shared_->next_request = *head;
  }
  collect_results(thread);
  std::erase_if(positions_, [](const auto& entry) { return entry.second.expired(); });
}

void Ring::collect_results(pid_t thread) {
  const RingMemory& memory = completion_queue();
  Flights& flights = shared_->flights;
  const auto tail = word_at(memory, thread, layout_.cq_off.tail);
  if (!tail) return;
  const uint64_t stride = (layout_.flags & kWideResults) != 0 ? 32 : 16;
  const uint32_t first = std::exchange(shared_->next_result, *tail);
  std::vector<Result> results(flights.empty() ? 0 : std::min(*tail - first, layout_.cq_entries));
  for (uint32_t i = 0; i < results.size(); ++i) {
    const uint64_t offset = layout_.cq_off.cqes + (first + i) % layout_.cq_entries * stride;
    if (!memory.read(thread, offset, &results[i], sizeof(Result))) return flights.forget_all();
  }
  // If the queue has gone all the way round, before or while we looked, some were written over.
  if (word_at(memory, thread, layout_.cq_off.tail).value_or(*tail) - first > layout_.cq_entries)
    return flights.forget_all();
  end_flights(flights, results);
  // The program may have taken completions that came after our look.
  const uint32_t head = word_at(memory, thread, layout_.cq_off.head).value_or(*tail);
  flights.note_untaken(*tail - head <= layout_.cq_entries ? *tail - head : 0);
}

AtReturn Ring::enter(const Syscall& call) {
  if ((layout_.flags & IORING_SETUP_SQPOLL) != 0) return {};
  has_submitted_ = true;
  catch_up(call.thread);
  const auto waiting = shared_->is_understood ? read_requests(call) : std::nullopt;
  if (!waiting) {
    trace_.note_gap(abi::kGapIoUring);
    return {};
  }
  // lseek does not stop, so a position must be looked at before the thread can go on to move it.
  AtReturn at_return;
  if (awaits_a_position())
    at_return = [ring = shared_from_this(), thread = call.thread](int64_t) { ring->catch_up(thread); };
  // On older kernels all rings have one inode, so the call may be for another ring than we think. To cut it
  // down by the wrong queue would hold back the program's requests.
  if (*waiting < static_cast<uint32_t>(call.arguments[1]) && (layout_.features & kOfLinux517) != 0)
    return submit_only(call, *waiting, std::move(at_return));
  return at_return;
}

// Requests that we have seen may still be in the queue, because another thread is about to submit them. So
// each call reads on from the last, as many as it may take.
std::optional<uint32_t> Ring::read_requests(const Syscall& call) {
  const RingMemory& queue = submission_queue();
  const auto head = word_at(queue, call.thread, layout_.sq_off.head);
  const auto tail = word_at(queue, call.thread, layout_.sq_off.tail);
  // The program may have moved the queue with mremap, and put something else at its address.
  if (!head || !tail || word_at(queue, call.thread, layout_.sq_off.ring_entries) != layout_.sq_entries)
    return std::nullopt;
  uint32_t& next = shared_->next_request;
  if (distance(next, *tail) < 0) next = *tail;  // the program has taken some back
  const uint32_t end =
      next + std::min({*tail - next, layout_.sq_entries, static_cast<uint32_t>(call.arguments[1])});
  const uint64_t stride = (layout_.flags & kWideRequests) != 0 ? 128 : 64;
  for (Targets targets; next != end; ++next) {
    std::optional<uint32_t> index = next % layout_.sq_entries;
    if ((layout_.flags & kNoIndexArray) == 0)
      index = word_at(queue, call.thread, layout_.sq_off.array + *index * sizeof(uint32_t));
    if (index >= layout_.sq_entries) continue;  // the kernel drops it
    Request request{};
    if (!index || !requests_.read(call.thread, *index * stride, &request, sizeof request))
      return std::nullopt;
    const auto read = follow(call, request, targets);
    if ((request.flags & kNoResultOnSuccess) == 0) shared_->flights.begin(request.user_data, read);
  }
  return std::min(*tail - *head, layout_.sq_entries);
}

std::optional<Target> Ring::target_of(pid_t thread, int fd, bool is_registered, Targets& targets) {
  std::optional<Target> target;
  if (!is_registered) {
    std::optional<Target>& known = targets[fd];
    if (!known) known = find_target(names_, {thread, fd});
    target = known;
  } else if (const auto found = shared_->files.find(static_cast<uint32_t>(fd));
             found != shared_->files.end()) {
    target = found->second;
    if (target->file) target->file = names_.of_inherited(*target->file);
  }
  // The ring may have opened the file itself, or be about to.
  if (!target) trace_.note_gap(abi::kGapIoUring);
  return target && target->file ? target : std::nullopt;
}

std::shared_ptr<Position> Ring::position_of(pid_t thread, const Target& target) {
  const Descriptor descriptor{thread, target.fd};
  const std::optional<Inode> inode = descriptor.inode();
  if (!inode || inode->device != target.file->fact.device || inode->number != target.file->fact.inode)
    return nullptr;
  std::weak_ptr<Position>& known = positions_[target.fd];
  if (auto position = known.lock()) return position;
  const int64_t now = descriptor.state().position;
  auto position = now >= 0 ? std::make_shared<Position>(Position{descriptor, now}) : nullptr;
  known = position;
  return position;
}

QueuedRead Ring::follow(const Syscall& call, const Request& request, Targets& targets) {
  const auto own_target = [&] {
    return target_of(call.thread, request.fd, (request.flags & IOSQE_FIXED_FILE) != 0, targets);
  };
  const auto read = [&](const std::optional<Target>& target, uint64_t offset, uint64_t length) -> QueuedRead {
    if (!target) return {};
    QueuedRead queued = submit_read(log_, *target, call.as(abi::Op::uring_read, offset, length),
                                    shared_->flights.outstanding_reads() + 1);
    if (offset == UINT64_MAX) queued.position = position_of(call.thread, *target);
    return queued;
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
      if (const auto target = own_target()) {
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
      if (request.slot_or_source != 0) shared_->files.erase(request.slot_or_source - 1);
      break;
    default:
      break;
  }
  return {};
}

void Ring::register_files(pid_t thread, uint32_t first, uint64_t address, uint32_t count) {
  constexpr uint32_t kMostSlots = 1 << 20;
  if (first >= kMostSlots || count > kMostSlots) return;
  uint32_t slot = first;
  const std::vector<int32_t> descriptors = read_array<int32_t>(thread, address, count);
  if (descriptors.size() < count) unregister_files();  // so that a read of any slot is a gap
  for (const int32_t fd : descriptors) {
    if (const auto target = find_target(names_, {thread, fd})) {
      shared_->files[slot] = *target;
    } else if (fd != IORING_REGISTER_FILES_SKIP) {
      shared_->files.erase(slot);
    }
    ++slot;
  }
}

}  // namespace readshim::outside
