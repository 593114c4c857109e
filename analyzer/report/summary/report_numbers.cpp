#include "analyzer/report/summary/report_numbers.h"

#include "analyzer/advice/effect.h"
#include "analyzer/analysis/summary/time_spent.h"

namespace readshim {
namespace {

using namespace units;

// An expression in `run`, the summary, and `files`, the figures.
#define OF(...)                                                                    \
  []([[maybe_unused]] const Summary& run, [[maybe_unused]] const Figures& files) { \
    return Quantity(__VA_ARGS__);                                                  \
  }

// Reads of unknown files may be missing from a count of them, and a window may fail to cut them out.
#define OF_READS(count) OF(given(!run.coverage.has(abi::kGapReads), Quantity(count, run.coverage.of_reads())))

template <Histogram Figures::*kHistogram, int kPercent>
Quantity percentile(const Summary& /*run*/, const Figures& files) {
  const Histogram& histogram = files.*kHistogram;
  return histogram.count() > 0 ? Quantity(histogram.quantile(kPercent / 100.0)) : Quantity();
}

Quantity given(bool is_known, const Quantity& figure) { return is_known ? figure : Quantity(); }

// Of a file or a group. Its read bytes are as sure as the run's, whatever rounding did to its touched bytes.
Quantity throughput_of(const Summary& run, const Figures& files) {
  Quantity rate(run.bytes_per_second(files), run.coverage.of_reads());
  const uint64_t in_scope = run.mapping_work_in_scope(files);
  if (in_scope > 0 || !run.scope.is_under_load())
    rate.doubt(files.mapped_bytes == 0    ? Accuracy::exact
               : run.scope.is_cut_by_hand ? Accuracy::estimate
                                          : files.mapping_touched_bytes.accuracy);
  if (in_scope < files.mapping_work()) rate.doubt(Accuracy::lower);
  return rate;
}

template <auto kFigure, bool kHasWindows = true>
Quantity of_cap(const Summary& run, const Figures& /*files*/) {
  return run.used.cap && (kHasWindows || !run.scope.is_cut_by_hand) ? Quantity((*run.used.cap).*kFigure)
                                                                    : Quantity();
}

Quantity estimated_seconds(const Summary& run, const Figures& /*files*/) {
  const auto time = run.estimated_time();
  return time ? Quantity(time->seconds(), Accuracy::estimate) : Quantity();
}

constexpr auto kOfFiles = std::to_array<ReportNumber>({
    {"read_calls", whole, OF_READS(files.read_calls), true},
    {"read_bytes", bytes, OF_READS(files.read_bytes), true},
    {"rewritten_bytes", bytes, OF(files.rewritten_bytes), true},
    {"mapped_bytes", bytes, OF(files.mapped_bytes), true},
    {"touched_bytes", bytes, OF(files.touched_bytes), true, "touched_accuracy"},
    {"touched_min_bytes", bytes, OF(files.least_touched_bytes)},
    {"touched_max_bytes", bytes, OF(files.most_touched_bytes)},
    {"mapping_touched_bytes", bytes, OF(files.mapping_touched_bytes)},
    {"prefaulted_bytes", bytes, OF(files.prefaulted_bytes)},
    {"present_before_bytes", bytes, OF(given(run.run.attachment.has_value(), files.present_before_bytes))},
    {"touched_since_bytes", bytes, OF(given(run.run.attachment.has_value(), files.touched_since_bytes()))},
    {"loaded_bytes", bytes, OF(files.loaded_bytes)},
    {"load_seconds", seconds, OF(files.copy_ns / 1e9)},
    {"reread_bytes", bytes, OF_READS(files.reread_bytes), true},
    {"throughput_bytes_per_second", units::rate,
     OF(&files == &run.totals ? run.throughput() : throughput_of(run, files)), false, "throughput_accuracy"},
    {"read_seconds", seconds, OF_READS(files.read_seconds()), true},
    {"p50", nanoseconds, percentile<&Figures::latency_ns, 50>, false, nullptr, "latency_ns"},
    {"p95", nanoseconds, percentile<&Figures::latency_ns, 95>, false, nullptr, "latency_ns"},
    {"p99", nanoseconds, percentile<&Figures::latency_ns, 99>, true, nullptr, "latency_ns"},
    {"max", nanoseconds, OF(given(files.read_calls > 0 && files.is_timed, files.longest_read_ns)), false,
     nullptr, "latency_ns"},
    {"p50", bytes, percentile<&Figures::request_bytes, 50>, false, nullptr, "request_bytes"},
    {"p95", bytes, percentile<&Figures::request_bytes, 95>, false, nullptr, "request_bytes"},
    {"p99", bytes, percentile<&Figures::request_bytes, 99>, false, nullptr, "request_bytes"},
    {"max", bytes, OF(given(files.request_bytes.count() > 0, files.request_bytes.largest())), false, nullptr,
     "request_bytes"},
});

constexpr auto kOfRun = std::to_array<ReportNumber>({
    {"rewritten_share", units::percent, OF(rewritten_share(run, run.scoped_mapping_work())), false,
     "rewritten_share_accuracy"},
    {"cache_need_bytes", bytes, OF(run.cache_need), true, "cache_need_accuracy"},
    {"cache_mapping_bytes", bytes,
     OF(run.cache_curve ? Quantity(run.cache_curve->mapping_bytes) : Quantity())},
    {"device_bytes", bytes, OF(run.used.device_bytes), true},
    {"device_requests", whole, OF(run.used.device_requests()), true, "device_requests_accuracy"},
    {"device_request_bytes", bytes, OF(run.used.device_bytes / run.used.device_requests())},
    {"device_wait_seconds", seconds, OF(time_spent(run).device_wait), false, "device_wait_accuracy"},
    {"cached_read_seconds", seconds, OF(time_spent(run).cached_reads), false, "cached_read_accuracy"},
    {"open_seconds", seconds, OF(time_spent(run).opens)},
    {"fault_seconds", seconds, OF(time_spent(run).faults), false, "fault_accuracy"},
    {"speedup_ceiling", units::times, OF(time_spent(run).ceiling)},
    {"estimated_seconds", seconds, estimated_seconds},
    {"ready_seconds", seconds, OF(run.run.ready_seconds)},
    {"unseen_bytes", bytes, OF(given(!run.scope.is_cut_by_hand, run.coverage.unseen_bytes)), true},
    {"read_amplification", units::times, OF(run.read_amplification()), false, "read_amplification_accuracy"},
    {"major_faults", whole, OF(run.used.major_faults)},
    {"minor_faults", whole, OF(run.used.minor_faults)},
    {"load_memory_bytes", bytes, OF(given(run.coverage.traced, run.used.copy_memory_bytes)), false,
     "load_memory_accuracy"},
    {"swap_bytes", bytes, OF(run.used.swap_bytes)},
    {"memory_cap_bytes", bytes, of_cap<&CapUsage::cap_bytes>},
    {"cap_peak_bytes", bytes, of_cap<&CapUsage::peak_bytes>},
    {"refault_bytes", bytes, of_cap<&CapUsage::refault_bytes, false>},
    {"reclaimed_bytes", bytes, of_cap<&CapUsage::reclaimed_bytes, false>},
    {"peak_mappings", whole, OF(run.used.peak_mappings)},
    {"max_map_count", whole, OF(run.used.max_map_count)},
    {"peak_descriptors", whole, OF(run.used.peak_descriptors)},
    {"descriptor_limit", whole, OF(run.used.descriptor_limit)},
});

}  // namespace

std::span<const ReportNumber> numbers_of_files() { return kOfFiles; }
std::span<const ReportNumber> numbers_of_run() { return kOfRun; }

}  // namespace readshim
