#include "analyzer/analysis/summary/time_spent.h"

#include <algorithm>

namespace readshim {
namespace {

constexpr uint64_t kPage = 4 * units::kKiB;

const char* why_unknown(const Summary& summary, uint64_t mapping_work) {
  if (!summary.coverage.saw(Seen::most)) return "many of the reads were not seen";
  if (summary.run.is_by_ptrace) return "ptrace slows every call";
  if (!summary.is_timed() || summary.wall_seconds <= 0) return "some reads have no times";
  if (mapping_work == 0) return nullptr;
  if (summary.run.touch == abi::TouchMode::exact) return "--touch exact slows every fault";
  return summary.used.usage ? nullptr : "the time in faults is known only for a whole run of `readshim run`";
}

// A window has no count of its own, but cannot have fetched what the whole run did not.
bool fetched_nothing(const Summary& summary) {
  const std::vector<RunNotes>& runs = summary.trace->runs;
  return summary.used.uncounted_file.empty() && !summary.coverage.launcher_missed_processes &&
         !runs.empty() &&
         std::ranges::all_of(runs, [](const RunNotes& run) { return run.usage.device_bytes == 0; });
}

// A read is also slow when its thread loses the processor, so the count of requests limits what is believed.
double wait_in_reads(const Summary& summary, double in_reads) {
  const Resources& used = summary.used;
  const Figures& totals = summary.totals;
  // A trace with only counts has no slow reads, but time in reads that no processor spent was a wait.
  const double off_processor = used.usage ? in_reads - used.usage->cpu_seconds() : 0;
  // Hints and copies wait as far as their bytes were not cached.
  const uint64_t asked_for = totals.prefetch_bytes + totals.loaded_bytes;
  // A large copy into new memory is slow too. Bytes that the device did not supply were only copied.
  constexpr double kSlowestCopyNs = 2;  // for a byte
  const auto copied =
      static_cast<double>(excess(totals.slow_read_bytes, used.device_bytes.value_or(UINT64_MAX)));
  const double slow_ns =
      totals.slow_read_ns -
      copied * std::min(kSlowestCopyNs, units::ratio(totals.slow_read_ns, totals.slow_read_bytes)) +
      totals.hint_ns * std::min(1.0, units::ratio(used.device_bytes.value_or(0), asked_for));
  const double wait = std::clamp(slow_ns / 1e9, off_processor, std::max(off_processor, in_reads));
  if (!used.device_bytes) return summary.scope.is_cut_by_hand && fetched_nothing(summary) ? 0 : wait;
  const uint64_t requests = used.device_requests().value_or((*used.device_bytes + kPage - 1) / kPage);
  const double longest = std::max(static_cast<double>(totals.longest_read_ns), totals.hint_ns) / 1e9;
  return std::min(wait, static_cast<double>(requests) * longest);
}

// No trace times a fault. But the program cannot have waited for longer than the device was at work, and it
// waited whenever it stood still, or at least once for each major fault.
// If it maps no data, its faults are on libraries, and it may have stood still for any other reason.
double wait_in_faults(const Resources& used, const Usage& usage, double wait_in_reads, bool maps_data) {
  if (used.device_bytes == 0U || (!used.device_bytes && usage.major_faults == 0)) return 0;
  const double stood_still =
      maps_data ? std::max(0.0, usage.wall_seconds - usage.cpu_seconds() - wait_in_reads) : 0;
  const auto requests = static_cast<double>(usage.disk.requests);
  if (!used.device_requests().value || requests == 0) {
    // A server also stands still between its requests, so believe no more than a spinning disk would take.
    constexpr double kSlowestRequest = 0.02;
    constexpr uint64_t kUsualReadAhead = 128 * units::kKiB;
    const uint64_t fetches = std::max(usage.major_faults, used.device_bytes.value_or(0) / kUsualReadAhead);
    return std::min(stood_still, kSlowestRequest * static_cast<double>(fetches));
  }
  const double throttled = used.device.is_capped()
                               ? used.device.seconds_for(requests, static_cast<double>(usage.device_bytes))
                               : 0;
  const double at_work = std::max(usage.disk.request_seconds, throttled);
  const double for_each_fault = std::min(
      std::min(static_cast<double>(usage.major_faults), requests) * at_work / requests, usage.wall_seconds);
  return std::clamp(at_work - wait_in_reads, 0.0, std::max(stood_still, for_each_fault));
}

double most_in_faults(const Summary& summary, const Usage& usage, uint64_t mapping_work,
                      double in_cached_reads) {
  constexpr double kMostForAPage = 10e-6;
  constexpr double kMostForARequest = 100e-6;
  const uint64_t pages =
      std::max({mapping_work / kPage, usage.device_bytes / kPage, summary.totals.first_touches});
  // A read that was rewritten may have made no system call.
  const double in_calls = summary.totals.rewritten_bytes == 0 ? in_cached_reads : 0;
  return std::clamp(usage.system_seconds - in_calls, 0.0,
                    kMostForAPage * static_cast<double>(pages) +
                        kMostForARequest * static_cast<double>(usage.major_faults));
}

}  // namespace

TimeSpent time_spent(const Summary& summary) {
  uint64_t mapping_work = 0;
  for (const FileSummary& file : summary.files) {
    if (!file.is_system)
      mapping_work += file.mapping_touched_bytes.may_be_low()
                          ? file.mapped_bytes
                          : std::max(file.mapping_work(), file.prefaulted_bytes);
  }
  TimeSpent spent;
  spent.why_unknown = why_unknown(summary, mapping_work);
  if (spent.why_unknown != nullptr) return spent;

  const double in_reads = (summary.totals.read_ns + summary.totals.hint_ns) / 1e9;
  double wait = spent.wait_in_calls = wait_in_reads(summary, in_reads);
  const double opens = summary.totals.open_ns / 1e9;
  const double cached = in_reads - wait;
  double faults = 0;
  if (const std::optional<Usage> usage = summary.used.usage_without_eviction(); usage) {
    if (mapping_work > 0) faults = most_in_faults(summary, *usage, mapping_work, cached + opens);
    wait += wait_in_faults(summary.used, *usage, wait, mapping_work > 0);
  }
  const Accuracy of_split = summary.used.device_bytes == 0U ? Accuracy::exact : Accuracy::estimate;
  spent.device_wait = {wait, of_split};
  spent.cached_reads = {cached, of_split | summary.coverage.of_reads()};
  spent.opens = opens;
  spent.faults = {faults, faults > 0 ? Accuracy::upper : Accuracy::exact};
  const double wall = summary.wall_seconds - (summary.scope.window ? 0 : summary.used.eviction_seconds);
  // Reads that overlap hold the run up only once.
  const double overlap = std::max(0.0, summary.totals.read_ns / 1e9 - summary.reading_seconds);
  const double rest = wall - wait - cached - opens - faults + overlap;
  if (rest <= 0) return spent;
  // What one thread spent in a read, another may have spent at work.
  spent.rest = {rest, Accuracy::lower};
  spent.ceiling = wall / spent.rest;
  return spent;
}

}  // namespace readshim
