#include "analyzer/run/tracing/fault_events.h"

namespace readshim {
namespace {

std::optional<FaultEvent> decode(const perf_event_header& header, std::string_view body) {
  using enum FaultEvent::Kind;
  Fields fields(body);
  FaultEvent event;
  if (header.type == PERF_RECORD_SAMPLE) {
    event.instruction = fields.take<uint64_t>();
    event.pid = fields.take<uint32_t>();
    event.thread = fields.take<uint32_t>();
    event.time_ns = fields.take<uint64_t>();
    event.address = fields.take<uint64_t>();
    fields.take<uint64_t>();  // the size of the piece of stack
    event.top_of_stack = fields.take<uint64_t>();
    return event;
  }
  event.time_ns = time_of_record(body);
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
    event.flags = fields.take<uint32_t>();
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

std::unique_ptr<PerfRings> open_faults(std::span<const pid_t> threads, [[maybe_unused]] bool with_callers) {
  perf_event_attr wanted{};
  wanted.type = PERF_TYPE_SOFTWARE;
  wanted.config = PERF_COUNT_SW_PAGE_FAULTS;
  wanted.sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR;
#ifdef __x86_64__
  if (with_callers) {
    wanted.sample_type |= PERF_SAMPLE_STACK_USER;
    wanted.sample_stack_user = 8;
  }
#endif
  wanted.exclude_kernel = 1;
  wanted.mmap = wanted.mmap_data = wanted.mmap2 = wanted.comm = wanted.comm_exec = wanted.task = 1;
  auto rings = std::make_unique<PerfRings>(CLOCK_REALTIME, 0);
  rings->add(wanted, threads);
  return rings;
}

}  // namespace

FaultEvents::FaultEvents(std::span<const pid_t> threads, bool with_callers,
                         const std::function<void(const FaultEvent&)>& receive, int patience_ms)
    : stream_(open_faults(threads, with_callers), {decode,
                                                   [receive](std::span<const FaultEvent> events, uint64_t) {
                                                     std::ranges::for_each(events, receive);
                                                   },
                                                   patience_ms}) {}

}  // namespace readshim
