#include "shim/strategies/ring.h"

#include "shim/abi/kernel.h"
#include "shim/base/own_fd.h"
#include "shim/base/pool.h"
#include "shim/base/text.h"
#include "shim/files/descriptors.h"
#include "shim/files/filter.h"
#include "shim/strategies/ring_queues.h"

namespace readshim::shim {
namespace {

using abi::Reason;

constexpr size_t kFilesPerRing = 32;
constexpr uint32_t kMaxRings = 32;

// A ring of one entry, used by one thread at a time.
class Ring {
 public:
  bool usable() const { return fd_.number() >= 0; }

  // Returns why the ring cannot be opened, or Reason::none.
  Reason open(const Lock& lock) {
    if (!sys::may_make_descriptors(lock)) return Reason::busy;
    // A ring that lost its descriptor lives on through its mappings, and holds its files open.
    queues_.unmap();
    io_uring_params layout{};
    const auto fd = static_cast<int>(sys::call(SYS_io_uring_setup, 1, &layout));
    if (fd < 0) return fd == -EMFILE ? Reason::descriptor_limit : Reason::locks_held;
    std::array<int, kFilesPerRing> none{};
    none.fill(-1);
    const bool fit =
        (layout.features & abi::kUringOpensWithoutNumbers) != 0 &&
        sys::call(SYS_io_uring_register, fd, IORING_REGISTER_FILES, none.data(), none.size()) == 0;
    for (auto& tag : tags_) tag = 0;
    if (fit && queues_.map(fd, layout)) return fd_.adopt(fd) ? Reason::none : Reason::descriptor_limit;
    sys::close(fd);
    return Reason::locks_held;
  }

  long read(const Access& access, const std::atomic<uint64_t>& file_tag, char* buffer, size_t length,
            uint64_t offset, Reason& refusal) {
    const uint64_t tag = file_tag;
    const auto slot = static_cast<uint32_t>(tag % kFilesPerRing);
    refusal = Reason::busy;
    if (tag == 0) return -EBADF;
    if (tags_[slot] != tag) {
      const long opened = open_file(access.fd, slot);
      const Lock lock;
      tags_[slot] = tag;
      if (opened < 0 || file_tag != tag || !Descriptors::names(access.fd, access.file)) {
        close_file(tag);
        if (opened < 0) refusal = give_up(access, Reason::direct_failed).reason;
        return -EBADF;
      }
    }
    io_uring_sqe request = request_to_read(static_cast<int>(slot), buffer, length, offset);
    request.flags = IOSQE_FIXED_FILE;
    const long result = run(request);
    if (result == -EBADF) tags_[slot] = 0;
    refusal = result < 0 ? Reason::direct_failed : Reason::none;
    return result;
  }

  // Needs the Lock. Another thread may be using the ring meanwhile.
  void close_file(uint64_t tag) {
    const auto slot = static_cast<uint32_t>(tag % kFilesPerRing);
    if (!tags_[slot].compare_exchange_strong(tag, 0)) return;
    const int none = -1;
    const io_uring_files_update update{slot, 0, reinterpret_cast<uint64_t>(&none)};
    sys::call(SYS_io_uring_register, fd_.verified_number(), IORING_REGISTER_FILES_UPDATE, &update, 1);
  }

 private:
  long open_file(int fd, uint32_t slot) {
    const DescriptorLink link(fd);
    return run(request_to_open(link.c_str(), direct_flags(fd), slot));
  }

  long run(const io_uring_sqe& request) {
    queues_.push(request);
    while (true) {
      if (const auto completion = queues_.pop()) return completion->result;
      const long result = sys::call(SYS_io_uring_enter, fd_.number(), queues_.is_submitted() ? 0 : 1, 1,
                                    IORING_ENTER_GETEVENTS);
      if (result >= 0 || result == -EINTR) continue;
      if (!queues_.is_submitted()) {
        queues_.withdraw();
        return -EAGAIN;
      }
      sys::call(SYS_sched_yield);  // our descriptor went; the device still owns the buffer, so wait it out
    }
  }

  OwnFd fd_;
  RingQueues queues_;
  std::array<std::atomic<uint64_t>, kFilesPerRing> tags_{};
};

READSHIM_PER_PROCESS(Pool<Ring>, rings);
READSHIM_PER_PROCESS(std::atomic<uint32_t>, rings_in_use);

Reason make_usable(Ring& ring) {
  if (ring.usable()) return Reason::none;
  if (OwnFds::have_no_room()) return Reason::descriptor_limit;
  return may_call(abi::OptionalCall::io_uring) ? ring.open(Lock()) : Reason::locks_held;
}

}  // namespace

uint64_t new_ring_tag() {
  static READSHIM_INHERITED std::atomic<uint64_t> last{0};
  return ++last;
}

long read_through_ring(const Access& access, const std::atomic<uint64_t>& tag, char* buffer, size_t length,
                       uint64_t offset, Reason& refusal) {
  const SignalsHeld held;  // a handler that jumped away would leave the device writing to the buffer
  long result = -EAGAIN;
  refusal = Reason::busy;
  if (Ring* ring = ++rings_in_use <= kMaxRings ? rings.take() : nullptr) {
    refusal = make_usable(*ring);
    if (refusal == Reason::locks_held) give_up(access, refusal);
    if (refusal == Reason::none) result = ring->read(access, tag, buffer, length, offset, refusal);
    rings.give(ring);
  }
  --rings_in_use;
  return result;
}

void close_in_rings(const Lock& /*lock*/, uint64_t tag) {
  rings.for_each([&](Ring& ring) { ring.close_file(tag); });
}

}  // namespace readshim::shim
