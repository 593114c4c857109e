#include "analyzer/run/tracing/fault_events.h"

#include <linux/perf_event.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <bit>
#include <cstring>

#include "analyzer/base/error.h"
#include "analyzer/base/machine.h"
#include "analyzer/base/optional_calls.h"

namespace readshim {
namespace {

// The kernel counts the rings against the same allowance as the user's io_uring buffers, so they take a
// quarter of it at most. Root's buffers are not counted.
uint64_t ring_bytes() {
  constexpr uint64_t kLargest =
      512 << 10;  // what kernel.perf_event_mlock_kb allows each processor by default
  constexpr uint64_t kSmallest = 32 << 10;
  rlimit limit{};
  getrlimit(RLIMIT_MEMLOCK, &limit);
  const uint64_t each =
      geteuid() == 0 ? UINT64_MAX : limit.rlim_cur / 4 / static_cast<uint64_t>(sysconf(_SC_NPROCESSORS_CONF));
  if (each < page_size() + std::max(page_size(), kSmallest))
    fail("ulimit -l leaves too little room for them");
  return std::bit_floor(std::min(each - page_size(), kLargest));
}

// Takes the fields of a record in turn. Past its end they are 0.
class Fields {
 public:
  explicit Fields(std::string_view bytes) : bytes_(bytes) {}

  template <class T>
  T take() {
    T value{};
    const size_t size = std::min(sizeof value, bytes_.size());
    std::memcpy(&value, bytes_.data(), size);
    bytes_.remove_prefix(size);
    return value;
  }
  std::string_view text() const { return bytes_.substr(0, bytes_.find('\0')); }

 private:
  std::string_view bytes_;
};

std::optional<FaultEvent> decode(const perf_event_header& header, std::string_view body) {
  using enum FaultEvent::Kind;
  Fields fields(body);
  FaultEvent event;
  if (header.type == PERF_RECORD_SAMPLE) {
    event.instruction = fields.take<uint64_t>();
    event.pid = fields.take<uint32_t>();
    event.thread = fields.take<uint32_t>();
    event.realtime_ns = fields.take<uint64_t>();
    event.address = fields.take<uint64_t>();
    fields.take<uint64_t>();  // the size of the piece of stack
    event.top_of_stack = fields.take<uint64_t>();
    return event;
  }
  // Any other record ends with its time.
  event.realtime_ns = Fields(body.substr(body.size() - std::min<size_t>(body.size(), 8))).take<uint64_t>();
  if (header.type == PERF_RECORD_LOST) {
    event.kind = lost;
    fields.take<uint64_t>();
    event.length = fields.take<uint64_t>();
    return event;
  }
  event.pid = fields.take<uint32_t>();
  event.parent = fields.take<uint32_t>();
  if (header.type == PERF_RECORD_MMAP2) {
    event.kind = mapping;
    event.address = fields.take<uint64_t>();
    event.length = fields.take<uint64_t>();
    event.offset = fields.take<uint64_t>();
    fields.take<uint64_t>();  // the device
    event.inode = fields.take<uint64_t>();
    fields.take<uint64_t>();  // the inode's generation
    event.protection = fields.take<uint32_t>();
    fields.take<uint32_t>();  // the flags
    event.path = fields.text();
  } else if (header.type == PERF_RECORD_FORK) {
    event.kind = event.pid != event.parent ? fork : new_thread;
  } else if (header.type == PERF_RECORD_EXIT) {
    event.kind = end_of_thread;
  } else if (header.type == PERF_RECORD_COMM && (header.misc & PERF_RECORD_MISC_COMM_EXEC) != 0) {
    event.kind = exec;
  } else {
    return std::nullopt;
  }
  return event;
}

perf_event_attr fault_attributes([[maybe_unused]] bool with_callers) {
  perf_event_attr wanted{};
  wanted.size = sizeof wanted;
  wanted.type = PERF_TYPE_SOFTWARE;
  wanted.config = PERF_COUNT_SW_PAGE_FAULTS;
  wanted.sample_period = 1;
  wanted.sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR;
#ifdef __x86_64__
  if (with_callers) {
    wanted.sample_type |= PERF_SAMPLE_STACK_USER;
    wanted.sample_stack_user = 8;
  }
#endif
  wanted.inherit = wanted.exclude_kernel = wanted.exclude_hv = wanted.sample_id_all = 1;
  wanted.mmap = wanted.mmap_data = wanted.mmap2 = wanted.comm = wanted.comm_exec = wanted.task = 1;
  wanted.use_clockid = wanted.watermark = 1;
  wanted.clockid = CLOCK_REALTIME;
  wanted.wakeup_watermark = static_cast<uint32_t>(ring_bytes() / 8);
  return wanted;
}

[[noreturn]] void fail_to_open() {
  const int error = errno;
  const auto level = read_number("/proc/sys/kernel/perf_event_paranoid");
  if (error == EACCES && level > 2U)
    fail("kernel.perf_event_paranoid is {}, and they need 2 or less", level.value_or(0));
  fail("perf_event_open: {}", describe_errno(error));
}

}  // namespace

class FaultEvents::Ring {
 public:
  explicit Ring(File event)
      : event_(std::move(event)),
        memory_(mmap(nullptr, page_size() + size_, PROT_READ | PROT_WRITE, MAP_SHARED, event_.fd(), 0)) {
    if (memory_ == MAP_FAILED) fail("no memory could be locked for them: {}", describe_errno());
  }
  ~Ring() { munmap(memory_, page_size() + size_); }
  Ring(const Ring&) = delete;
  Ring& operator=(const Ring&) = delete;

  int fd() const { return event_.fd(); }

  void drain(std::vector<FaultEvent>& events) {
    auto& control = *static_cast<perf_event_mmap_page*>(memory_);
    const std::string_view data(static_cast<const char*>(memory_) + page_size(), size_);
    const auto head = std::atomic_ref(control.data_head).load(std::memory_order_acquire);
    const uint64_t size = head - control.data_tail;
    copy_ = data.substr(control.data_tail % size_, size);
    copy_ += data.substr(0, size - copy_.size());
    std::atomic_ref(control.data_tail).store(head, std::memory_order_release);
    for (std::string_view rest = copy_; !rest.empty();) {
      const auto header = Fields(rest).take<perf_event_header>();
      if (header.size < sizeof header || header.size > rest.size()) return;
      if (auto event = decode(header, rest.substr(sizeof header, header.size - sizeof header)))
        events.push_back(std::move(*event));
      rest.remove_prefix(header.size);
    }
  }

 private:
  File event_;
  uint64_t size_ = ring_bytes();
  void* memory_;
  std::string copy_;
};

FaultEvents::FaultEvents(pid_t ancestor, bool with_callers, std::function<void(const FaultEvent&)> receive)
    : receive_(std::move(receive)), stop_(eventfd(0, EFD_CLOEXEC)) {
  if (!may_call(std::vector<long>{SYS_perf_event_open})) fail("a seccomp filter forbids perf_event_open");
  const perf_event_attr wanted = fault_attributes(with_callers);
  // An event that children inherit can have a ring only if it is for one processor.
  for (long cpu = 0; cpu < sysconf(_SC_NPROCESSORS_CONF); ++cpu) {
    File event(
        static_cast<int>(syscall(SYS_perf_event_open, &wanted, ancestor, cpu, -1, PERF_FLAG_FD_CLOEXEC)));
    if (event) {
      rings_.push_back(std::make_unique<Ring>(std::move(event)));
    } else if (errno != ENODEV) {
      fail_to_open();
    }
  }
  if (rings_.empty() || !stop_) fail_to_open();
  thread_ = std::thread(&FaultEvents::listen, this);
}

FaultEvents::~FaultEvents() {
  eventfd_write(stop_.fd(), 1);
  thread_.join();
}

void FaultEvents::listen() {
  std::vector<pollfd> polled{{stop_.fd(), POLLIN, 0}};
  for (const auto& ring : rings_) polled.push_back({ring->fd(), POLLIN, 0});
  while (polled[0].revents == 0) {
    poll(polled.data(), polled.size(), -1);
    for (pollfd& one : polled) one.fd = (one.revents & POLLHUP) != 0 ? -1 : one.fd;
    deliver(polled[0].revents != 0);
  }
}

// An event from after the first ring was looked at may have an earlier one that is still in there.
void FaultEvents::deliver(bool all) {
  const uint64_t now = realtime_ns();
  for (const auto& ring : rings_) {
    const auto sorted = static_cast<ptrdiff_t>(pending_.size());
    ring->drain(pending_);
    std::ranges::inplace_merge(pending_, pending_.begin() + sorted, {}, &FaultEvent::realtime_ns);
  }
  auto next = pending_.begin();
  for (; next != pending_.end() && (all || next->realtime_ns < now); ++next) receive_(*next);
  pending_.erase(pending_.begin(), next);
}

}  // namespace readshim
