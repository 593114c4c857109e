#include "analyzer/analysis/summary/file_costs.h"

#include <algorithm>
#include <bit>
#include <numeric>

#include "analyzer/analysis/summary/time_spent.h"

namespace readshim {
namespace {

using units::ratio;
using Shares = std::vector<double>;

constexpr double kPageBytes = 4096;
// Typical of a virtual machine with an SSD.
constexpr double kCallSeconds = 1e-6, kCopySecondsPerByte = 2e-10;
constexpr double kFaultSeconds = 2e-6, kMapSecondsPerPage = 1e-7, kFetchCpuSecondsPerPage = 2e-6;
constexpr double kRequestSeconds = 1e-4, kDeviceSecondsPerByte = 1e-9;

double sum_of(const Shares& shares) { return std::accumulate(shares.begin(), shares.end(), 0.0); }

// `total` in proportion to the weights. Where they add up to less than `least_sum`, the rest is left over.
Shares share_out(double total, Shares weights, double least_sum = 0) {
  const double sum = std::max(sum_of(weights), least_sum);
  for (double& weight : weights) weight = total * ratio(weight, sum);
  return weights;
}

// A file's growth in the page cache says what was fetched of it, unless pages also left. The device's other
// bytes go to the files of which that is not known, and if there are none, they were of libraries.
Shares fetched_bytes(const Summary& summary) {
  const bool lost_pages = was_short_of_memory(summary);
  Shares known;
  Shares unknown;
  for (const FileSummary& file : summary.files) {
    const bool may_refetch = lost_pages || file.eviction_hints > 0;
    const auto growth = may_refetch ? std::nullopt : file.estimated_device_bytes();
    const bool has_device =
        file.kind <= abi::FileKind::block_device && !(file.storage && file.storage->in_memory);
    const uint64_t used =
        std::max(file.read_bytes + summary.mapping_work_in_scope(file), file.prefetched_bytes);
    known.push_back(has_device ? static_cast<double>(growth.value_or(0)) : 0);
    unknown.push_back(static_cast<double>(growth || !has_device             ? 0
                                          : file.was_warm() && !may_refetch ? file.direct_bytes
                                                                            : used));
  }
  if (const auto device = summary.used.device_bytes) {
    known = share_out(std::min(static_cast<double>(*device), sum_of(known)), known);
    unknown = share_out(static_cast<double>(*device) - sum_of(known), unknown);
  }
  std::ranges::transform(known, unknown, known.begin(), std::plus());
  return known;
}

// A request is made for a fault or a read, or for a window of read-ahead.
void add_requests(const Summary& summary, std::vector<FileCost>& costs) {
  constexpr double kUsualWindow = 128 * units::kKiB;
  Shares likely;
  for (size_t i = 0; i < costs.size(); ++i) {
    const FileSummary& file = summary.files[i];
    const Pattern& pattern = file.main_pattern();
    const bool is_page_by_page = file.was_advised(abi::Advice::random) || file.direct_bytes > 0;
    const double jumps = !is_page_by_page   ? static_cast<double>(pattern.short_runs)
                         : file.is_mapped() ? INFINITY
                                            : static_cast<double>(file.read_calls);
    likely.push_back(std::clamp(std::max(jumps, static_cast<double>(file.members)),
                                costs[i].fetched_bytes / kUsualWindow, costs[i].fetched_bytes / kPageBytes));
  }
  double fetched = 0;
  for (const FileCost& cost : costs) fetched += cost.fetched_bytes;
  if (const auto counted = summary.used.device_requests().value) {
    const double of_libraries =
        (static_cast<double>(summary.used.device_bytes.value_or(0)) - fetched) / kUsualWindow;
    likely = share_out(static_cast<double>(*counted), likely, sum_of(likely) + of_libraries);
  }
  for (size_t i = 0; i < costs.size(); ++i) costs[i].requests = likely[i];
}

// The kernel's work on a file's mappings: at typical rates, or the file's share of the `measured` time by its
// share of all faults. Only first touches are seen, but each new mapping faults again.
double likely_fault_seconds(const Summary& summary, const FileSummary& file, const FileCost& cost,
                            double measured) {
  constexpr double kPagesOfAFault = 16;
  if (file.mapped_bytes == 0) return 0;
  const double pages = ratio(excess(summary.mapping_work_in_scope(file), file.prefaulted_bytes), kPageBytes);
  const double faults =
      std::max(file.first_touches > 0 ? static_cast<double>(file.first_touches) : pages / kPagesOfAFault,
               static_cast<double>(file.count_of(abi::Op::mmap)));
  const double typical =
      faults * kFaultSeconds + pages * kMapSecondsPerPage +
      (file.is_mapped() && pages > 0 ? cost.fetched_bytes / kPageBytes * kFetchCpuSecondsPerPage : 0);
  const uint64_t all_faults = summary.used.minor_faults.value_or(0) + summary.used.major_faults.value_or(0);
  return std::max(typical, measured * std::min(1.0, ratio(faults, all_faults)));
}

void add_fault_work(const Summary& summary, std::optional<double> measured, std::vector<FileCost>& costs) {
  Shares likely;
  for (size_t i = 0; i < costs.size(); ++i)
    likely.push_back(likely_fault_seconds(summary, summary.files[i], costs[i], measured.value_or(0)));
  likely = share_out(std::min(measured.value_or(INFINITY), sum_of(likely)), likely);
  for (size_t i = 0; i < costs.size(); ++i) {
    const bool was_fetched =
        costs[i].fetched_bytes > ratio(summary.mapping_work_in_scope(summary.files[i]), 4);
    (was_fetched ? costs[i].device_seconds : costs[i].memory_seconds) += likely[i];
  }
}

void add_typical_times(const Summary& summary, FileCosts& costs) {
  add_fault_work(summary, std::nullopt, costs.of_files);
  costs.run_seconds = summary.used.usage.value_or(Usage{}).user_seconds;
  for (size_t i = 0; i < summary.files.size(); ++i) {
    const FileSummary& file = summary.files[i];
    FileCost& cost = costs.of_files[i];
    for (const auto& [op, calls] : file.calls)
      cost.memory_seconds += static_cast<double>(calls) * kCallSeconds;
    cost.memory_seconds += static_cast<double>(file.read_bytes) * kCopySecondsPerByte +
                           ratio(file.prefaulted_bytes, kPageBytes) * kMapSecondsPerPage;
    cost.device_seconds += cost.requests * kRequestSeconds + cost.fetched_bytes * kDeviceSecondsPerByte;
    costs.run_seconds += cost.device_seconds + cost.memory_seconds;
  }
}

// Threads that share the work on a file each spend only their part of its time. Returns the length of the
// run.
double in_wall_time(const Summary& summary, double wall, double busy, std::vector<FileCost>& costs) {
  const double at_once = std::max(1.0, ratio(busy, wall));
  double of_files = 0;
  for (size_t i = 0; i < costs.size(); ++i) {
    const int readers = std::popcount(summary.files[i].reader_bits);
    const double sharing = readers > 0 ? std::min<double>(readers, at_once) : at_once;
    of_files += (costs[i].device_seconds /= sharing) + (costs[i].memory_seconds /= sharing);
  }
  // So do threads that each have files of their own.
  for (FileCost& cost : costs) {
    cost.device_seconds /= std::max(1.0, ratio(of_files, wall));
    cost.memory_seconds /= std::max(1.0, ratio(of_files, wall));
  }
  return wall;
}

void add_measured_times(const Summary& summary, const TimeSpent& spent, FileCosts& costs) {
  Shares slow;
  Shares by_faults;
  double fetched_by_calls = 0;
  for (size_t i = 0; i < summary.files.size(); ++i) {
    const FileSummary& file = summary.files[i];
    const double fetched = costs.of_files[i].fetched_bytes;
    const double in_reads = file.has_all_latencies() ? file.slow_read_ns : file.read_ns;
    slow.push_back(fetched > 0 ? in_reads + (file.prefetched_bytes + file.loaded_bytes > 0 ? file.hint_ns : 0)
                               : 0);
    by_faults.push_back(file.is_mapped() ? fetched : 0);
    fetched_by_calls += fetched - by_faults.back();
  }
  const double wait = spent.device_wait.value_or(0);
  const Shares in_calls = share_out(spent.wait_in_calls, slow);
  const Shares in_faults =
      share_out(wait - spent.wait_in_calls, by_faults,
                static_cast<double>(summary.used.device_bytes.value_or(0)) - fetched_by_calls);
  add_fault_work(summary, spent.faults.value_or(0), costs.of_files);
  for (size_t i = 0; i < summary.files.size(); ++i) {
    const FileSummary& file = summary.files[i];
    costs.of_files[i].device_seconds += in_calls[i] + in_faults[i];
    costs.of_files[i].memory_seconds +=
        std::max(0.0, (file.read_ns + file.hint_ns + file.open_ns) / 1e9 - in_calls[i]);
  }
  costs.unclaimed_seconds = wait - spent.wait_in_calls - sum_of(in_faults);
  const std::optional<Usage> usage = summary.used.usage_without_eviction();
  const double wall = usage ? usage->wall_seconds : summary.wall_seconds;
  double of_files = 0;
  for (const FileCost& cost : costs.of_files) of_files += cost.device_seconds + cost.memory_seconds;
  // A thread that waits in a call also uses the processor, so the sum of the two may be too much.
  const double busy =
      std::max(of_files, usage ? std::max(usage->cpu_seconds(), usage->user_seconds + wait) : 0);
  costs.run_seconds =
      summary.scope.is_under_load() && usage ? busy : in_wall_time(summary, wall, busy, costs.of_files);
  // On the storage that --device describes, the fetches would take the time that the run is estimated to add.
  if (const auto there = summary.estimated_time(); there && there->seconds() > wall) {
    const Shares more = share_out(there->seconds() - wall, map_to(costs.of_files, &FileCost::fetched_bytes));
    for (size_t i = 0; i < more.size(); ++i) costs.of_files[i].device_seconds += more[i];
    costs.run_seconds += sum_of(more);
  }
}

}  // namespace

void FileCost::add(const FileCost& other) {
  for (const auto part :
       {&FileCost::device_seconds, &FileCost::memory_seconds, &FileCost::fetched_bytes, &FileCost::requests})
    this->*part += other.*part;
}

bool was_short_of_memory(const Summary& summary) {
  return summary.used.was_reclaimed || summary.used.swap_bytes >= 16 * units::kMiB ||
         std::max(summary.totals.touched_bytes.value_or(0),
                  excess(summary.used.device_bytes.value_or(0), summary.totals.direct_bytes)) >
             summary.used.memory_bytes.value_or(UINT64_MAX) / 2;
}

FileCosts costs_of(const Summary& summary) {
  FileCosts costs;
  costs.of_files =
      map_to(fetched_bytes(summary), [](double bytes) { return FileCost{.fetched_bytes = bytes}; });
  add_requests(summary, costs.of_files);
  const TimeSpent spent = time_spent(summary);
  costs.is_measured = spent.why_unknown == nullptr;
  costs.is_measured ? add_measured_times(summary, spent, costs) : add_typical_times(summary, costs);
  return costs;
}

}  // namespace readshim
