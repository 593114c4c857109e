#include "analyzer/run/tracing/perf_stream.h"

#include <linux/capability.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <bit>

#include "analyzer/base/container.h"
#include "analyzer/base/error.h"
#include "analyzer/base/optional_calls.h"
#include "analyzer/run/process/user.h"

namespace readshim {
namespace {

constexpr uint64_t kUsualBytes =
    512 << 10;  // what kernel.perf_event_mlock_kb allows each processor by default

// The kernel counts the rings against the same allowance as the user's io_uring buffers, so they take a
// quarter of it at most. With CAP_IPC_LOCK, they are not counted.
uint64_t ring_bytes(uint64_t for_root) {
  constexpr uint64_t kSmallest = 32 << 10;
  if (has_capability(CAP_IPC_LOCK)) return std::bit_floor(std::max(for_root, kUsualBytes));
  rlimit limit{};
  getrlimit(RLIMIT_MEMLOCK, &limit);
  const uint64_t each = limit.rlim_cur / 4 / static_cast<uint64_t>(sysconf(_SC_NPROCESSORS_CONF));
  if (each < page_size() + std::max(page_size(), kSmallest))
    fail("ulimit -l leaves too little room for them{}", granted_by("--cap-add IPC_LOCK"));
  return std::bit_floor(std::min(each - page_size(), kUsualBytes));
}

[[noreturn]] void fail_to_open(const perf_event_attr& event) {
  const int error = errno;
  const auto level = read_number("/proc/sys/kernel/perf_event_paranoid");
  if (error == EACCES && level > 2U && event.exclude_kernel != 0)
    fail("kernel.perf_event_paranoid is {}, and they need 2 or less", level.value_or(0));
  if (error == EMFILE)
    fail("they take a descriptor for each thread and processor, and ulimit -n allows too few");
  fail("perf_event_open: {}{}", describe_errno(error),
       error == EACCES || may_be_from_filter(error) ? granted_by(kWithPerfEvents) : "");
}

}  // namespace

PerfRings::PerfRings(clockid_t clock, uint64_t root_bytes)
    : clock_(clock), bytes_(ring_bytes(root_bytes)), stop_(eventfd(0, EFD_CLOEXEC)) {
  if (!may_call(std::vector<long>{SYS_perf_event_open}))
    fail("a seccomp filter forbids perf_event_open{}", granted_by(kWithoutSeccomp));
  if (!stop_) fail("eventfd: {}", describe_errno());
}

PerfRings::~PerfRings() {
  for (const Ring& ring : rings_) munmap(ring.memory, page_size() + bytes_);
}

void PerfRings::add(perf_event_attr event, std::span<const pid_t> threads, const std::string& filter) {
  event.size = sizeof event;
  event.sample_period = 1;
  event.inherit = event.exclude_hv = event.sample_id_all = event.use_clockid = event.watermark =
      event.disabled = 1;
  event.clockid = clock_;
  event.wakeup_watermark = static_cast<uint32_t>(bytes_ / 8);
  const long processors = sysconf(_SC_NPROCESSORS_CONF);
  for (const pid_t thread : threads) {
    for (int cpu = 0; cpu < processors; ++cpu) {
      File opened(
          static_cast<int>(syscall(SYS_perf_event_open, &event, thread, cpu, -1, PERF_FLAG_FD_CLOEXEC)));
      if (!opened && (errno == ENODEV || errno == ESRCH)) continue;
      if (!opened || (!filter.empty() && ioctl(opened.fd(), PERF_EVENT_IOC_SET_FILTER, filter.c_str()) != 0))
        fail_to_open(event);
      give_ring(opened, cpu);
      ioctl(opened.fd(), PERF_EVENT_IOC_ENABLE, 0);
      events_.push_back(std::move(opened));
    }
  }
  if (rings_.empty()) fail_to_open(event);
}

void PerfRings::give_ring(const File& event, int cpu) {
  if (const auto ring = std::ranges::find(rings_, cpu, &Ring::cpu); ring != rings_.end()) {
    if (ioctl(event.fd(), PERF_EVENT_IOC_SET_OUTPUT, ring->fd) != 0)
      fail("they cannot share a buffer: {}", describe_errno());
    return;
  }
  void* memory = mmap(nullptr, page_size() + bytes_, PROT_READ | PROT_WRITE, MAP_SHARED, event.fd(), 0);
  if (memory == MAP_FAILED) fail("no memory could be locked for them: {}", describe_errno());
  rings_.push_back({cpu, event.fd(), static_cast<char*>(memory)});
}

void PerfRings::drain(size_t ring,
                      const std::function<void(const perf_event_header&, std::string_view)>& visit) {
  auto& control = *reinterpret_cast<perf_event_mmap_page*>(rings_[ring].memory);
  const std::string_view data(rings_[ring].memory + page_size(), bytes_);
  const auto head = std::atomic_ref(control.data_head).load(std::memory_order_acquire);
  const uint64_t size = head - control.data_tail;
  copy_ = data.substr(control.data_tail % bytes_, size);
  copy_ += data.substr(0, size - copy_.size());
  std::atomic_ref(control.data_tail).store(head, std::memory_order_release);
  for (std::string_view rest = copy_; !rest.empty();) {
    const auto header = Fields(rest).take<perf_event_header>();
    if (header.size < sizeof header || header.size > rest.size()) return;
    visit(header, rest.substr(sizeof header, header.size - sizeof header));
    rest.remove_prefix(header.size);
  }
}

uint64_t PerfRings::now() const { return clock_ == CLOCK_REALTIME ? realtime_ns() : monotonic_ns(); }

bool PerfRings::wait(int milliseconds) {
  std::vector<pollfd> polled{{stop_.fd(), POLLIN, 0}};
  for (const Ring& ring : rings_) polled.push_back({ring.fd, POLLIN, 0});
  poll(polled.data(), polled.size(), milliseconds);
  for (size_t i = 0; i < rings_.size(); ++i) {
    if ((polled[i + 1].revents & POLLHUP) != 0) rings_[i].fd = -1;
  }
  return polled[0].revents == 0;
}

void PerfRings::stop() const { eventfd_write(stop_.fd(), 1); }

}  // namespace readshim
