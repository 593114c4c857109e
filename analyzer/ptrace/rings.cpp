#include "analyzer/ptrace/rings.h"

#include "shim/abi/kernel.h"

namespace readshim::outside {
namespace {

// Older headers lack these.
constexpr uint32_t kOnlyRegistered = 1U << 15;    // IORING_SETUP_REGISTERED_FD_ONLY
constexpr uint32_t kByRegisteredRing = 1U << 31;  // IORING_REGISTER_USE_REGISTERED_RING
constexpr uint32_t kUnregisterRing = 21;          // IORING_UNREGISTER_RING_FDS
constexpr uint32_t kResize = 33;                  // IORING_REGISTER_RESIZE_RINGS

// How the arguments of every kind of update begin.
struct Update {
  uint32_t slot;
  uint32_t reserved;
  uint64_t data;
};

}  // namespace

// Before Linux 5.16 all rings have one inode, and only the descriptor tells them apart.
std::shared_ptr<Ring> Rings::find(int fd, const Inode& inode) const {
  const uint64_t key = inode.key();
  const Known* alike = nullptr;
  size_t count = 0;
  for (const Known& known : rings_) {
    if (known.inode_key != key) continue;
    if (known.fd == fd) return known.ring;
    alike = &known;
    ++count;
  }
  return count == 1 ? alike->ring : nullptr;
}

std::shared_ptr<Ring> Rings::find(const Syscall& call, bool is_registered) const {
  if (is_registered) {
    const auto found = registered_.find({call.thread, call.integer(0)});
    return found != registered_.end() ? found->second : nullptr;
  }
  const auto inode = Descriptor{call.thread, call.integer(0)}.inode();
  return inode ? find(call.integer(0), *inode) : nullptr;
}

void Rings::inherit(const Rings& parents) {
  for (const auto& [ring, inode_key, fd] : parents.rings_)
    rings_.push_back({std::make_shared<Ring>(trace_, log_, names_, *ring), inode_key, fd});
  drop_unused();
}

AtReturn Rings::setup(const Syscall& call) {
  return [this, call](int64_t result) {
    constexpr size_t kMostRings = 4096;
    if (result < 0) return;
    const auto layout = read_value<io_uring_params>(call.thread, call.arguments[1]);
    if (!layout || layout->sq_entries == 0 || layout->cq_entries == 0)
      return trace_.note_gap(abi::kGapIoUring);
    const auto ring = std::make_shared<Ring>(trace_, log_, names_, *layout);
    const auto fd = static_cast<int>(result);
    if (rings_.size() == kMostRings) rings_.erase(rings_.begin());
    if ((layout->flags & kOnlyRegistered) != 0) {
      registered_[{call.thread, fd}] = ring;
      rings_.push_back({ring, 0, -1});
    } else if (const auto inode = Descriptor{call.thread, fd}.inode()) {
      forget_descriptor(fd);
      rings_.push_back({ring, inode->key(), fd});
    }
  };
}

AtReturn Rings::enter(const Syscall& call) {
  if (const auto ring = find(call, (call.arguments[3] & abi::kUringEnterRegistered) != 0))
    return ring->enter(call);
  // The ring came through an exec or in a message, or the process is hidden from us.
  return [this](int64_t submitted) {
    if (submitted > 0) trace_.note_gap(abi::kGapIoUring);
  };
}

void Rings::register_rings(const Syscall& call, int64_t count, bool adds) {
  for (const Update& update :
       read_array<Update>(call.thread, call.arguments[2], static_cast<size_t>(count))) {
    const Descriptor descriptor{call.thread, static_cast<int>(update.data)};
    const auto inode = adds ? descriptor.inode() : std::nullopt;
    registered_[{call.thread, update.slot}] = inode ? find(descriptor.fd, *inode) : nullptr;
  }
}

AtReturn Rings::change(const Syscall& call) {
  const auto operation = static_cast<uint32_t>(call.arguments[1]) & ~kByRegisteredRing;
  return [this, call, operation,
          ring = find(call, (call.arguments[1] & kByRegisteredRing) != 0)](int64_t result) {
    if (result < 0) return;
    if (operation == abi::kUringRegisterRing || operation == kUnregisterRing)
      return register_rings(call, result, operation != kUnregisterRing);
    if (!ring) return;
    const uint64_t address = call.arguments[2];
    switch (operation) {
      case IORING_REGISTER_FILES:
        return ring->register_files(call.thread, 0, address, static_cast<uint32_t>(call.arguments[3]));
      case IORING_REGISTER_FILES2:
        if (const auto table = read_value<io_uring_rsrc_register>(call.thread, address))
          ring->register_files(call.thread, 0, table->data, table->nr);
        return;
      case IORING_REGISTER_FILES_UPDATE:
      case IORING_REGISTER_FILES_UPDATE2:
        if (const auto update = read_value<Update>(call.thread, address))
          return ring->register_files(call.thread, update->slot, update->data, static_cast<uint32_t>(result));
        return ring->unregister_files();
      case IORING_UNREGISTER_FILES:
        return ring->unregister_files();
      case kResize:
        return ring->lose_track();
      default:
        return;
    }
  };
}

AtReturn Rings::map(const Syscall& call, const Inode& inode) {
  const auto ring = find(call.integer(4), inode);
  const uint64_t offset = call.arguments[5];
  if (!ring || offset > IORING_OFF_SQES) return {};
  return [this, call, ring, offset, number = inode.number](int64_t address) {
    if (address < 0) return;
    ring->add_memory(offset, {static_cast<pid_t>(trace_.header().pid), call.integer(4), number, offset,
                              static_cast<uint64_t>(address), call.arguments[1]});
  };
}

void Rings::unmap(pid_t thread, Range range) {
  for (const Known& known : rings_) known.ring->remove_memory(thread, range);
  drop_unused();
}

void Rings::set_stays_in_parent(Range range, bool stays) {
  for (const Known& known : rings_) known.ring->set_stays_in_parent(range, stays);
}

void Rings::close(Descriptor descriptor) {
  for (const Known& known : rings_) {
    if (known.ring->awaits_a_position()) known.ring->catch_up(descriptor.thread);
  }
  forget_descriptor(descriptor.fd);
}

void Rings::forget_descriptor(int fd) {
  for (Known& known : rings_) {
    if (known.fd == fd) known.fd = -1;
  }
  drop_unused();
}

void Rings::drop_unused() {
  std::erase_if(rings_, [](const Known& known) { return known.fd < 0 && !known.ring->has_memory(); });
}

void Rings::catch_up(pid_t thread) {
  for (const Known& known : rings_) known.ring->catch_up(thread);
}

void Rings::end_thread(pid_t thread) {
  registered_.erase(registered_.lower_bound({thread, 0}), registered_.lower_bound({thread + 1, 0}));
}

}  // namespace readshim::outside
