#include "shim/strategies/direct_handle.h"

#include "shim/abi/kernel.h"
#include "shim/base/sys.h"
#include "shim/base/text.h"
#include "shim/files/descriptors.h"
#include "shim/files/inode_notes.h"
#include "shim/strategies/flight_aio.h"
#include "shim/strategies/flight_ring.h"
#include "shim/strategies/ring.h"
#include "shim/strategies/ring_queues.h"
#include "shim/trace/trace_file.h"

namespace readshim::shim {
namespace {

// btrfs answers a direct read through the page cache if the memory to fill is not present yet.
void make_present(const OpenFile& file, const char* buffer, uint64_t length) {
  if (!file.mount.system->copies_on_write) return;
  const uint64_t slack = reinterpret_cast<uint64_t>(buffer) % sys::page_size();
  sys::call(SYS_madvise, buffer - slack, length + slack, abi::kMadvPopulateWrite);
}

using abi::Reason;

// Also sees our own locks, those from before an exec included, unless another process's hides them.
bool may_be_locked(const Access& access) {
  flock probe{F_WRLCK, SEEK_SET, 0, 0, 0};
  return notes_of(access.file).locked || sys::call(SYS_fcntl, access.fd, F_OFD_GETLK, &probe) != 0 ||
         probe.l_type != F_UNLCK;
}

}  // namespace

Reason DirectHandle::open(const Access& access) {
  if (OwnFds::have_no_room()) return Reason::descriptor_limit;
  const Lock lock;
  if (numbered_.number() >= 0 || ring_tag_ != 0) return Reason::none;
  if (!may_acquire(access) || !sys::may_make_descriptors(lock)) return Reason::busy;
  if (access.file.leased) return give_up(access, Reason::lease_held).reason;
  if (may_be_locked(access)) {
    ring_tag_ = new_ring_tag();
    return Reason::none;
  }
  const int fd = sys::open(lock, DescriptorLink(access.fd).c_str(), direct_flags(access.fd));
  if (fd == -EINVAL) return give_up(access, Reason::direct_unsupported).reason;
  if (fd < 0 && fd != -EMFILE) return give_up(access, Reason::direct_failed).reason;
  if (!numbered_.adopt(fd)) return Reason::descriptor_limit;
  if (Descriptors::names(access.fd, access.file)) return Reason::none;
  numbered_.close();
  return Reason::busy;
}

long DirectHandle::read(const Access& access, char* buffer, size_t length, uint64_t offset, Reason& refusal) {
  make_present(access.file, buffer, length);
  // One pass opens the handle, and the next reads. It takes more only if the handle is moved meanwhile.
  constexpr int kMostPasses = 4;
  for (int pass = 0; pass < kMostPasses; ++pass) {
    if (ring_tag_.load(kAcquire) != 0)
      return read_through_ring(access, ring_tag_, buffer, length, offset, refusal);
    const uint64_t handle = numbered_.state();
    if (OwnFd::number_of(handle) < 0) {
      refusal = open(access);
      if (refusal != Reason::none) return -EBADF;
      continue;
    }
    const long result =
        count_known_read(sys::call(SYS_pread64, OwnFd::number_of(handle), buffer, length, offset));
    if (numbered_.state() != handle) continue;  // the number may have been another file's by then
    if (result == -EBADF) numbered_.close();
    if (result < 0) refusal = Reason::direct_failed;
    return result;
  }
  refusal = Reason::busy;
  return -EBADF;
}

// Unlike pread, an asynchronous read would consume a pipe or socket that had taken our number. So the caller
// holds the Lock, under which the number stays ours.
Start DirectHandle::start(const Lock& lock, const Access& access, Flight& flight) {
  if (numbered_.verified_number() < 0 && ring_tag_ == 0 && open(access) != Reason::none)
    return Start::not_now;
  make_present(access.file, flight.buffer, flight.length);
  if (ring_tag_ != 0) return flight_ring::start_unnumbered(lock, flight, access.fd, ring_tag_);
  const Start by_ring = flight_ring::start(lock, flight, numbered_.number());
  return by_ring == Start::refused ? flight_aio::start(lock, flight, numbered_.number()) : by_ring;
}

void DirectHandle::release(const Lock& lock) {
  numbered_.close();
  if (const uint64_t tag = ring_tag_.exchange(0)) {
    close_in_rings(lock, tag);
    flight_ring::close_unnumbered(lock, tag);
  }
}

}  // namespace readshim::shim
