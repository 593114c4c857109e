#include "shim/strategies/flight_ring.h"

#include <sys/uio.h>

#include <utility>

#include "shim/abi/kernel.h"
#include "shim/abi/policy.h"
#include "shim/base/sys.h"
#include "shim/base/text.h"
#include "shim/base/threading.h"
#include "shim/files/filter.h"
#include "shim/strategies/ring_queues.h"

namespace readshim::shim::flight_ring {
namespace {

constexpr uint32_t kMostInFlight = abi::kLargestDepth;
constexpr uint32_t kCompletions = 128;  // to fit in a page; the kernel keeps any more until there is room
constexpr size_t kFiles = 16;
// The last of a thread's places for a registered ring. A program's own are given the first that is free.
constexpr uint32_t kIndex = 15;

struct Ring {
  RingQueues queues;
  std::array<uint64_t, kFiles> tags{};
  uint32_t in_flight = 0;
  bool is_refused = false;
};
READSHIM_PER_PROCESS(Ring, ring);
READSHIM_THREAD_LOCAL bool is_ours = false;
READSHIM_IN_CHILD(forget, disown_ring) { is_ours = false; }

// A kernel that takes no memory for a ring maps it in the highest gaps. These pages were those gaps before
// the program had mapped anything, so once they are freed the ring lands there and in no hole of the
// program's.
READSHIM_INHERITED std::array<char*, 2> place_holders{};

void free_place() {
  for (char*& page : place_holders) {
    if (page != nullptr) sys::unmap(std::exchange(page, nullptr), 1);
  }
}

bool set_up(const Lock& lock) {
  if (ring.is_refused || !may_call(abi::OptionalCall::io_uring) || !sys::may_make_descriptors(lock))
    return false;
  io_uring_params layout{};
  ring.queues.offer_memory(layout);
  int fd = abi::open_quiet_ring(layout, kCompletions, sys::kCall);
  if (fd < 0) ring.queues.unmap();
  if (fd == -EINVAL) {
    fd = abi::open_quiet_ring(layout = {}, kCompletions, sys::kCall);
    if (fd >= 0) free_place();
  }
  ring.is_refused = fd != -EMFILE;
  if (fd < 0) return false;
  std::array<int, kFiles> none{};
  none.fill(-1);
  const io_uring_rsrc_update place{kIndex, 0, static_cast<uint64_t>(fd)};
  is_ours = sys::call(SYS_io_uring_register, fd, IORING_REGISTER_FILES, none.data(), none.size()) == 0 &&
            ring.queues.map(fd, layout) &&
            sys::call(SYS_io_uring_register, fd, abi::kUringRegisterRing, &place, 1) == 1;
  if (!is_ours) ring.queues.unmap();
  sys::close(fd);
  return is_ours;
}

// Collects the completed reads. False if the kernel now refuses io_uring_enter.
bool enter(unsigned to_submit, unsigned to_wait_for) {
  const long result = sys::call(SYS_io_uring_enter, kIndex, to_submit, to_wait_for,
                                IORING_ENTER_GETEVENTS | abi::kUringEnterRegistered);
  while (const auto completion = ring.queues.pop()) {
    reinterpret_cast<Flight*>(completion->user_data)->complete(completion->result);
    --ring.in_flight;
  }
  return result >= 0 || result == -EINTR;
}

bool submit(Flight& flight, io_uring_sqe request) {
  request.user_data = reinterpret_cast<uint64_t>(&flight);
  flight.mark_started(abi::Mechanism::io_uring);
  ++ring.in_flight;
  ring.queues.push(request);
  enter(1, 0);
  if (ring.queues.is_submitted()) return true;
  ring.queues.withdraw();
  --ring.in_flight;
  flight.complete(-EAGAIN);
  return false;
}

bool wait_for(const Flight& flight) {
  while (!flight.is_complete() && is_ours && enter(0, 1)) {
  }
  return flight.is_complete();
}

bool run(const io_uring_sqe& request) {
  static READSHIM_INHERITED Flight errand;
  return submit(errand, request) && wait_for(errand) && errand.result >= 0;
}

void close_slot(uint32_t slot) {
  io_uring_sqe request{};
  request.opcode = IORING_OP_CLOSE;
  request.file_index = slot + 1;
  run(request);
  ring.tags[slot] = 0;
}

Start make_ready(const Lock& lock) {
  if (!is_only_thread()) {
    empty();  // if libc started the thread by itself, this is our first chance
    return Start::refused;
  }
  if (!is_ours && !set_up(lock)) return Start::refused;
  if (ring.in_flight >= kMostInFlight) enter(0, 0);
  return ring.in_flight < kMostInFlight ? Start::started : Start::not_now;
}

// The kernel refuses at once if pages of the range are dirty, or the file system cannot promise not to block.
Start start_read(Flight& flight, int file, uint8_t flags) {
  io_uring_sqe request = request_to_read(file, flight.buffer, flight.length, flight.offset);
  request.flags = flags;
  request.rw_flags = RWF_NOWAIT;
  const bool is_refused = !submit(flight, request) || (flight.is_complete() && flight.result < 0);
  return is_refused ? Start::refused : Start::started;
}

}  // namespace

void reserve_place() {
  for (char*& page : place_holders) {
    if (page == nullptr) page = sys::map(nullptr, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS);
  }
}

Start start(const Lock& lock, Flight& flight, int fd) {
  const Start ready = make_ready(lock);
  return ready == Start::started ? start_read(flight, fd, 0) : ready;
}

Start start_unnumbered(const Lock& lock, Flight& flight, int fd, uint64_t tag) {
  if (const Start ready = make_ready(lock); ready != Start::started) return ready;
  const auto slot = static_cast<uint32_t>(tag % kFiles);
  if (ring.tags[slot] != tag) {
    const DescriptorLink link(fd);
    if (!run(request_to_open(link.c_str(), direct_flags(fd), slot))) return Start::refused;
    ring.tags[slot] = tag;
  }
  return start_read(flight, static_cast<int>(slot), IOSQE_FIXED_FILE);
}

void close_unnumbered(const Lock& /*lock*/, uint64_t tag) {
  if (is_ours && ring.tags[tag % kFiles] == tag) close_slot(tag % kFiles);
}

bool await(const SignalsHeld& /*held*/, const Flight& flight) { return wait_for(flight); }

void empty() {
  if (!is_ours || (ring.in_flight == 0 && ring.tags == decltype(ring.tags){})) return;
  const SignalsHeld held;
  while (ring.in_flight > 0 && enter(0, 1)) {
  }
  for (uint32_t slot = 0; slot < kFiles; ++slot) {
    if (ring.tags[slot] != 0) close_slot(slot);
  }
}

}  // namespace readshim::shim::flight_ring
