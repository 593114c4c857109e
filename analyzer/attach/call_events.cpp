#include "analyzer/attach/call_events.h"

#include <fmt/ranges.h>
#include <linux/mount.h>  // which cannot stand beside <sys/mount.h> before glibc 2.37
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <sstream>

#include "analyzer/base/container.h"
#include "analyzer/base/error.h"

namespace readshim::outside {
namespace {

struct Tracepoints {
  uint64_t entry = 0;
  uint64_t exit = 0;
  uint64_t number_offset = 0;  // in their records; the arguments or the result follow it
};

std::string read_tracepoints() {
  const std::string folder = "/sys/kernel/tracing/events/raw_syscalls/";
  const auto entry = read_number(folder + "sys_enter/id");
  const auto exit = read_number(folder + "sys_exit/id");
  const auto offset = read_number(folder + "sys_enter/format", "long id;\toffset:");
  return entry && exit && offset ? fmt::format("{} {} {}", *entry, *exit, *offset) : "";
}

// Where tracefs is not mounted, a child mounts it in a namespace of its own, which ends with it.
Tracepoints find_tracepoints() {
  std::string found = read_tracepoints();
  if (found.empty()) {
    found = ask_a_child([] {
              const bool is_mounted =
                  unshare(CLONE_NEWNS) == 0 &&
                  syscall(SYS_mount, nullptr, "/", nullptr, MS_REC | MS_PRIVATE, nullptr) == 0 &&
                  syscall(SYS_mount, "tracefs", "/sys/kernel/tracing", "tracefs", MS_RDONLY, nullptr) == 0;
              return is_mounted ? read_tracepoints() : "";
            }).value_or("");
  }
  Tracepoints points;
  if (!(std::istringstream(found) >> points.entry >> points.exit >> points.number_offset))
    fail("{}", geteuid() != 0
                   ? "they need root"
                   : "tracefs can be neither read nor mounted here" +
                         granted_by(std::string(kWithPerfEvents) +
                                    " --cap-add IPC_LOCK -v /sys/kernel/tracing:/sys/kernel/tracing:ro"));
  return points;
}

std::optional<CallEvent> decode(const Tracepoints& points, const perf_event_header& header,
                                std::string_view body) {
  Fields fields(body);
  CallEvent event;
  if (header.type == PERF_RECORD_LOST) {
    event.kind = CallEvent::Kind::lost;
    event.time_ns = time_of_record(body);
    event.arguments[0] = fields.after(sizeof(uint64_t)).take<uint64_t>();
    return event;
  }
  if (header.type != PERF_RECORD_SAMPLE) return std::nullopt;
  event.pid = fields.take<pid_t>();
  event.thread = fields.take<pid_t>();
  event.time_ns = fields.take<uint64_t>();
  fields.take<uint32_t>();  // the size of the tracepoint's record
  Fields call = fields.after(points.number_offset);
  event.kind = fields.take<uint16_t>() == points.entry ? CallEvent::Kind::entry : CallEvent::Kind::exit;
  event.number = call.take<long>();
  event.arguments = call.take<decltype(event.arguments)>();
  return event;
}

}  // namespace

std::unique_ptr<CallEvents> listen_to_calls(std::span<const pid_t> threads, std::span<const long> numbers,
                                            decltype(CallEvents::Reader::receive) receive) {
  // A read takes 150 bytes, so one busy thread fills 8 MiB in a tenth of a second.
  constexpr uint64_t kLargest = 16 << 20, kInAll = 256 << 20;
  // A descriptor can be named only while it is open.
  constexpr int kPatienceMs = 2;
  const Tracepoints points = find_tracepoints();
  auto rings = std::make_unique<PerfRings>(
      CLOCK_MONOTONIC, std::min(kLargest, kInAll / static_cast<uint64_t>(sysconf(_SC_NPROCESSORS_CONF))));
  for (const uint64_t point : {points.exit, points.entry}) {
    perf_event_attr wanted{};
    wanted.type = PERF_TYPE_TRACEPOINT;
    wanted.config = point;
    wanted.sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_RAW;
    rings->add(wanted, threads, fmt::format("id=={}", fmt::join(numbers, "||id==")));
  }
  return std::make_unique<CallEvents>(
      std::move(rings), CallEvents::Reader{std::bind_front(decode, points), std::move(receive), kPatienceMs});
}

Probe probe_tracepoints() {
  try {
    listen_to_calls(std::array{gettid()}, std::array{long{SYS_readahead}},
                    [](std::span<const CallEvent>, uint64_t) {});
  } catch (const Error& error) {
    return {false, error.what()};
  }
  return {true, ""};
}

}  // namespace readshim::outside
