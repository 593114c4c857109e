#include "analyzer/ptrace/aio.h"

#include <linux/aio_abi.h>

#include <algorithm>

namespace readshim::outside {
namespace {

// struct aio_ring of the kernel, which libaio relies on too. The events follow it.
struct EventRing {
  static constexpr uint32_t kMagic = 0xa10a10a1;
  uint32_t id, size, head, tail, magic, compatible_features, incompatible_features, header_length;
};

}  // namespace

bool AioContexts::collect(pid_t thread, uint64_t address, Context& context) {
  const auto ring = read_value<EventRing>(thread, address);
  if (!ring || ring->magic != EventRing::kMagic || ring->tail >= ring->size) return false;
  constexpr uint32_t kBatch = 256;
  for (uint32_t& next = context.next_event;
       next != ring->tail && next < ring->size && !context.flights.empty();) {
    const uint32_t count = std::min(kBatch, (next < ring->tail ? ring->tail : ring->size) - next);
    for (const io_event& event :
         read_array<io_event>(thread, address + sizeof *ring + next * sizeof(io_event), count)) {
      if (const auto read = context.flights.end(mix(mix(0, event.obj), event.data)))
        read.log->complete(read.ticket, event.res);
    }
    next = (next + count) % ring->size;
  }
  context.next_event = ring->tail;
  context.flights.note_untaken((ring->tail + ring->size - ring->head % ring->size) % ring->size);
  return true;
}

void AioContexts::collect_results(pid_t thread) {
  for (auto& [address, context] : contexts_) {
    if (!context.flights.empty()) collect(thread, address, context);
  }
}

AtReturn AioContexts::submit(const Syscall& call) {
  constexpr uint64_t kMostRequests = 1 << 16;
  const uint64_t address = call.arguments[0];
  Context& context = contexts_[address];
  if (!collect(call.thread, address, context)) {
    contexts_.erase(address);
    return [this](int64_t taken) {
      if (taken > 0) trace_.note_gap(abi::kGapAio);
    };
  }
  // Another thread may come upon their results before this one returns, so they are in flight from now.
  std::vector<std::pair<uint64_t, QueuedRead>> requests;
  std::map<uint32_t, std::optional<Target>> targets;
  for (const uint64_t pointer :
       read_array<uint64_t>(call.thread, call.arguments[2], std::min(call.arguments[1], kMostRequests))) {
    const auto request = read_value<iocb>(call.thread, pointer);
    if (!request) break;
    const uint64_t key = mix(mix(0, pointer), request->aio_data);
    QueuedRead read;
    const bool is_vector = request->aio_lio_opcode == IOCB_CMD_PREADV;
    if (is_vector || request->aio_lio_opcode == IOCB_CMD_PREAD) {
      std::optional<Target>& target = targets[request->aio_fildes];
      if (!target) target = find_target(names_, {call.thread, static_cast<int>(request->aio_fildes)});
      if (!target) break;  // the kernel stops at a closed descriptor too, and if it goes on, that is a gap
      const uint64_t length =
          is_vector ? vector_length(call.thread, request->aio_buf, request->aio_nbytes) : request->aio_nbytes;
      if (target->file)
        read = submit_read(log_, *target, call.as(abi::Op::aio_read, request->aio_offset, length),
                           context.flights.outstanding_reads() + 1);
    }
    context.flights.begin(key, read);
    requests.emplace_back(key, read);
  }
  return [this, address, requests = std::move(requests)](int64_t taken) {
    if (taken > std::ssize(requests)) trace_.note_gap(abi::kGapAio);
    const auto found = contexts_.find(address);
    for (auto i = static_cast<size_t>(std::max<int64_t>(taken, 0)); i < requests.size(); ++i) {
      const auto& [key, read] = requests[i];
      if (read) log_.withdraw(read.ticket);
      if (found != contexts_.end()) found->second.flights.withdraw(key);
    }
  };
}

AtReturn AioContexts::destroy(const Syscall& call) {
  if (auto context = contexts_.extract(call.arguments[0]))
    collect(call.thread, context.key(), context.mapped());
  return {};
}

}  // namespace readshim::outside
