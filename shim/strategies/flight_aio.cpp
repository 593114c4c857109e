#include "shim/strategies/flight_aio.h"

#include <linux/aio_abi.h>
#include <linux/futex.h>

#include <algorithm>
#include <climits>

#include "shim/base/sys.h"
#include "shim/base/threading.h"
#include "shim/files/filter.h"
#include "shim/trace/trace_file.h"

namespace readshim::shim::flight_aio {
namespace {

// Contexts draw on a quota that the whole machine shares, fs.aio-max-nr, so ours is small.
constexpr uint32_t kMostInFlight = 64;

// A process that has a context takes some 30 ms longer to exit, so one that reads little is better off
// without. It is made once the process has waited for this much, counting each wait as 64 KiB more.
constexpr uint64_t kWorthAContext = 8 << 20;
constexpr uint64_t kCostOfAWait = 64 << 10;

struct Context {
  aio_context_t id = 0;
  bool is_refused = false;
  uint64_t waited_for = 0;
  std::atomic<uint32_t> in_flight{0};
  // The kernel hands an event to whoever asks first, so a second asker could sleep through its own. One
  // thread at a time asks for all, and the others sleep on `rounds`.
  std::atomic<bool> is_being_asked{false};
  std::atomic<uint32_t> rounds{0};
};
READSHIM_PER_PROCESS(Context, context);

// The id is the address of the context's events, and follows them when they are moved. The kernel may have
// put them in a hole that the program has made, and a child would keep them to no purpose.
void set_apart() {
  struct Head {
    uint32_t id, events;
  };
  const auto* head = reinterpret_cast<const Head*>(context.id);
  if (!sys::is_readable(head)) return;
  const uint64_t size = round_up((head->events + 1) * sizeof(io_event), sys::page_size());
  sys::call(SYS_madvise, head, size, MADV_DONTFORK);
  char* apart = sys::allocate(size);
  if (apart != nullptr && sys::call(SYS_mremap, head, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, apart) > 0)
    context.id = reinterpret_cast<aio_context_t>(apart);
}

Start set_up(uint64_t length) {
  if (context.is_refused || !may_call(abi::OptionalCall::aio)) return Start::refused;
  // Asking for no events fails with EINVAL, and costs nothing, wherever AIO is allowed at all.
  if (context.waited_for == 0) context.is_refused = sys::call(SYS_io_setup, 0, &context.id) != -EINVAL;
  context.waited_for += length + kCostOfAWait;
  if (!context.is_refused && context.waited_for >= kWorthAContext) {
    note_gap(abi::kOwnAio);
    context.is_refused = sys::call(SYS_io_setup, kMostInFlight, &context.id) != 0;
    set_apart();
  }
  return context.is_refused ? Start::refused : context.id != 0 ? Start::started : Start::not_now;
}

// Collects the completed reads, after waiting for one if `awaited` is still in flight.
bool collect(const Flight* awaited) {
  const uint32_t round = context.rounds;
  if (context.is_being_asked.exchange(true)) {
    if (awaited != nullptr && !awaited->is_complete())
      sys::call(SYS_futex, &context.rounds, FUTEX_WAIT_PRIVATE, round);
    return true;
  }
  std::array<io_event, 16> events{};
  const int least = awaited != nullptr && !awaited->is_complete() ? 1 : 0;
  const long count = sys::call(SYS_io_getevents, context.id, least, events.size(), events.data());
  for (const io_event& event : std::span(events.data(), static_cast<size_t>(std::max(count, 0L)))) {
    // The acquire orders this after the start, which another thread may have made.
    if (auto* flight = reinterpret_cast<Flight*>(event.data); !flight->is_complete())
      flight->complete(event.res);
    --context.in_flight;
  }
  context.is_being_asked = false;
  ++context.rounds;
  if (!is_only_thread()) sys::call(SYS_futex, &context.rounds, FUTEX_WAKE_PRIVATE, INT_MAX);
  return count >= 0 || count == -EINTR;
}

}  // namespace

Start start(const Lock& /*lock*/, Flight& flight, int fd) {
  if (const Start ready = context.id != 0 ? Start::started : set_up(flight.length); ready != Start::started)
    return ready;
  if (context.in_flight >= kMostInFlight) collect(nullptr);
  if (context.in_flight >= kMostInFlight) return Start::not_now;
  iocb request{};
  request.aio_data = reinterpret_cast<uint64_t>(&flight);
  request.aio_lio_opcode = IOCB_CMD_PREAD;
  request.aio_fildes = fd;
  request.aio_buf = reinterpret_cast<uint64_t>(flight.buffer);
  request.aio_nbytes = flight.length;
  request.aio_offset = static_cast<int64_t>(flight.offset);
  const iocb* list = &request;
  flight.mark_started(abi::Mechanism::aio);
  ++context.in_flight;
  const long result = sys::call(SYS_io_submit, context.id, 1, &list);
  if (result == 1) return Start::started;
  --context.in_flight;
  flight.complete(result);
  return result == -EAGAIN ? Start::not_now : Start::refused;
}

bool await(const SignalsHeld& /*held*/, const Flight& flight) {
  while (!flight.is_complete() && collect(&flight)) {
  }
  return flight.is_complete();
}

}  // namespace readshim::shim::flight_aio
