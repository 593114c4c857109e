#include "analyzer/advice/causes.h"

#include <algorithm>
#include <map>
#include <utility>

namespace readshim {
namespace {

using abi::Advice;
using abi::Op;
using units::kKiB;
using units::ratio;
using enum Cause;

constexpr double kPage = 4 * kKiB;
constexpr uint64_t kSmallFile = 256 * kKiB;
constexpr uint64_t kFewReads = 32;

// The bytes that a device could transfer in the time that one more request takes.
double bytes_for_a_request(const Device& device) {
  constexpr double kOfAnSsd = 64 * kKiB;
  if (!device.bandwidth) return kOfAnSsd;
  const double seconds = std::max(device.seconds_for(1, 0), device.latency_seconds.value_or(0));
  return seconds > 0 ? seconds * static_cast<double>(*device.bandwidth) : kOfAnSsd;
}

// A fault maps its cached neighbours too, which then count as touched. A record that is smaller than what a
// fault maps seldom takes a second one, so the further faults of a run say how long it is.
double likely_pages(const FileSummary& file, const Figures& sum) {
  const double pages = ratio(sum.touched_bytes.value_or(sum.mapped_bytes), kPage);
  const Pattern& pattern = sum.mapping_pattern;
  if (!sum.is_mapped() || !file.has_inexact_mapping || pattern.reads() == 0) return pages;
  const double first_faults = ratio(pattern.short_runs, pattern.reads());
  return std::min(pages, static_cast<double>(pattern.short_runs) + pages * (1 - first_faults));
}

// `file` stands for all that `sum` adds up, whose size is `size`.
Alternatives alternatives(const Summary& summary, const FileSummary& file, const Figures& sum, uint64_t size,
                          const FileCost& cost) {
  const double request = bytes_for_a_request(summary.used.device);
  const double now = cost.fetched_bytes + cost.requests * request;
  const auto touched = static_cast<double>(sum.touched_bytes.value_or(sum.mapped_bytes));
  const auto window = static_cast<double>(summary.read_ahead_of(file).value_or(128 * kKiB));
  const Pattern& pattern = sum.main_pattern();
  const auto runs = static_cast<double>(pattern.short_runs);
  const double pages = likely_pages(file, sum);
  Alternatives ways;
  // With no read-ahead, a fault fetches one page, and a read call what it asks for.
  const double alone = sum.is_mapped() ? pages : std::min(pages, static_cast<double>(sum.read_calls));
  ways.without_read_ahead = ratio(pages * kPage + alone * request, now);
  // With it, a fault fetches a whole window. A read call gets more only once it has followed another.
  const double ahead =
      std::min(static_cast<double>(sum.is_mapped() ? sum.mapped_bytes : size), touched + runs * window);
  const bool is_followed =
      sum.is_mapped() || pattern.sequential > pattern.reads() / 2 || ratio(pattern.reads(), runs) > 4;
  if (is_followed) ways.with_read_ahead = ratio(ahead + ahead / std::max(window, kPage) * request, now);
  const bool fits = size <= summary.used.memory_bytes.value_or(UINT64_MAX) / 2;
  ways.loaded_whole = fits ? ratio(size, now) : INFINITY;
  return ways;
}

uint64_t reads_for_each_open(const FileSummary& file) {
  return file.read_calls / std::max(file.members, file.count_of(Op::open));
}

bool is_mostly_reread(const FileSummary& file, double share) {
  return ratio(file.reread_bytes.value_or(0), file.read_bytes) > share;
}

bool is_queued(const FileSummary& file) {
  return file.count_of(Op::aio_read) + file.count_of(Op::uring_read) > file.read_calls / 2 ||
         !file.read_ahead.is_empty();
}

Cause cause_of_direct_wait(const FileSummary& file) {
  if (file.was_warm()) return direct_on_cached;
  if (is_mostly_reread(file, 0.5)) return direct_rereads;
  if (is_queued(file)) return busy_device;
  if (!file.pattern.is_sequential()) return one_at_a_time;
  return file.mean_read() <= 256 * kKiB ? small_direct_scan : cold_scan;
}

Cause cause_of_wait(const Summary& summary, const FileSummary& file, const FileCost& cost) {
  if (file.direct_bytes > file.work() / 2) return cause_of_direct_wait(file);
  if (file.loaded_bytes > 0) return none;
  if (static_cast<double>(file.prefetched_bytes) > cost.fetched_bytes / 2) {
    if (file.prefaulted_bytes > file.prefetched_bytes / 2 && file.was_advised(Advice::random))
      return random_hint;
    if (prefetches_in_vain(summary, file, file.prefault_hides_use)) return unused_prefetch;
    return file.prefaulted_bytes > 0 ? cold_scan : busy_device;
  }
  // Whatever was used and not counted would pass for bytes that were fetched in vain.
  const bool is_use_known = file.touched_bytes.value && summary.coverage.of_reads() == Accuracy::exact &&
                            (!file.touched_bytes.may_be_low() || file.was_capped);
  const double fetches = is_use_known ? ratio(cost.fetched_bytes, file.touched_bytes.value_or(0)) : 1;
  const Alternatives ways = alternatives(summary, file, file, file.size, cost);
  if (file.eviction_hints > 0 && fetches > 1.5) return dropped_pages;
  // Pages may also come again and again because read-ahead pushes them out, and then that is the cause.
  const bool were_asked_for = file.main_pattern().is_sequential() || file.was_advised(Advice::random) ||
                              static_cast<double>(file.read_bytes) > cost.fetched_bytes / 2;
  if (was_short_of_memory(summary) && fetches > 2 && were_asked_for) return eviction;
  const bool has_long_records = file.is_mapped() && file.mapping_pattern.run_bytes() >= 4 * kPage;
  if (file.was_advised(Advice::random) && (ways.with_read_ahead < kWorthAChange || has_long_records))
    return random_hint;
  if (file.size_each() < kSmallFile) return cold_small_files;
  if (fetches > 3) return file.was_advised(Advice::sequential) ? sequential_hint : read_ahead;
  if (is_queued(file)) return busy_device;
  if (file.main_pattern().is_sequential()) return cold_scan;
  if (!file.is_mapped() && file.mean_read() >= kLargeRead) return busy_device;
  return ways.loaded_whole < 1 ? piecemeal_load : one_at_a_time;
}

Cause cause_of_work(const Summary& summary, const FileSummary& file) {
  if (file.changed_bytes > file.read_bytes / 2 || file.loaded_bytes > 0 ||
      file.direct_bytes > file.work() / 2)
    return none;
  if (file.prefaulted_bytes > file.read_bytes && prefetches_in_vain(summary, file, file.prefault_hides_use))
    return unused_prefetch;
  if (file.is_mapped())
    return file.mapping_work() < kSmallFile * file.count_of(Op::mmap) ? mapping_per_file : first_faults;
  if (file.read_calls == 0 || file.is_copied_in_kernel()) return none;
  const bool is_brief = reads_for_each_open(file) < kFewReads;
  const bool is_small = file.mean_read() <= 16 * kKiB;
  if (is_mostly_reread(file, 0.8) && (is_brief || (!is_small && file.pattern.is_sequential())))
    return rereads;
  if (is_brief && file.read_bytes < kSmallFile * file.members) return small_files;
  if (file.pattern.reads() == 0 || file.pattern.is_sequential()) return is_small ? small_reads : large_copies;
  return file.mean_read() <= 64 * kKiB ? scattered_reads : large_copies;
}

}  // namespace

// After a prefault, no count shows which pages were used. But using them takes time in the program's own
// code.
bool prefetches_in_vain(const Summary& summary, const Figures& figures, bool is_use_hidden) {
  constexpr double kMostBytesInASecond = 20e9;
  const double half = ratio(figures.prefetched_bytes, 2);
  if (!is_use_hidden)
    return !figures.touched_bytes.may_be_low() &&
           static_cast<double>(figures.touched_bytes.value_or(UINT64_MAX)) < half;
  const auto& usage = summary.used.usage;
  return usage && usage->user_seconds * kMostBytesInASecond < half;
}

Alternatives alternatives_for(const Summary& summary, const Diagnosis& diagnosis) {
  return alternatives(summary, *diagnosis.files.files.at(0), diagnosis.files.sum, diagnosis.files.size,
                      diagnosis.cost);
}

std::vector<Diagnosis> diagnose(const Summary& summary, const FileCosts& costs) {
  constexpr double kLeastShare = 0.05;
  constexpr double kLeastSeconds = 0.002;
  struct Part {
    std::vector<bool> has_file;
    FileCost cost;
  };
  std::map<Cause, Part> parts;
  const auto add = [&](Cause cause, size_t index, const FileCost& cost) {
    Part& part = parts[cause];
    part.has_file.resize(summary.files.size());
    part.has_file[index] = true;
    part.cost.add(cost);
  };
  for (size_t i = 0; i < summary.files.size(); ++i) {
    const FileSummary& file = summary.files[i];
    if (file.is_system || file.work() + file.prefetched_bytes == 0) continue;
    FileCost on_device = costs.of_files[i];
    const Cause of_work = cause_of_work(summary, file);
    // Where read-ahead keeps up, a read of a cold file seems only to copy. But no port would spare it the
    // fetch.
    if (of_work != large_copies || on_device.fetched_bytes < ratio(file.read_bytes, 2))
      add(of_work, i, {.memory_seconds = std::exchange(on_device.memory_seconds, 0)});
    if (on_device.fetched_bytes > 0) add(cause_of_wait(summary, file, on_device), i, on_device);
  }
  std::vector<Diagnosis> diagnoses;
  for (const auto& entry : parts) {
    const Part& part = entry.second;
    const double seconds = part.cost.device_seconds + part.cost.memory_seconds;
    if (entry.first == none || seconds < std::max(kLeastSeconds, kLeastShare * costs.run_seconds)) continue;
    const auto has = [&](const FileSummary& file) {
      return part.has_file[static_cast<size_t>(&file - summary.files.data())];
    };
    diagnoses.push_back({entry.first, FileSet(summary, has), part.cost, seconds});
  }
  std::ranges::stable_sort(diagnoses, std::greater(), &Diagnosis::seconds);
  return diagnoses;
}

}  // namespace readshim
