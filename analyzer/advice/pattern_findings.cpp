// Findings about how the program reads.
#include <fmt/format.h>

#include <algorithm>

#include "analyzer/advice/findings.h"
#include "analyzer/advice/observation.h"
#include "analyzer/base/text.h"
#include "analyzer/base/units.h"

namespace readshim {
namespace {

using units::bytes;
using units::count;
using units::kKiB;
using units::kMiB;
using units::ratio;
using enum Severity;

constexpr uint64_t kManyCalls = 1000;

FileGroup own_files(const Summary& summary) {
  return {summary, [](auto&) { return true; }};
}

bool is_native(const FileSummary& file) { return file.changed_bytes == 0 && !is_copied_in_kernel(file); }

Found small_reads(const Summary& summary) {
  const FileGroup group(summary, [](const FileSummary& file) {
    return is_native(file) && file.reads_each() >= 32 &&
           (mean_read(file) < 2 * kKiB || is_read_in_small_steps(file));
  });
  if (group.sum.read_calls < kManyCalls) return {};
  return {
      {"small-reads", info,
       fmt::format("{} of {} each on average, on {}. At that size the system call costs more than the copy.",
                   count(group.sum.read_calls, "read"), bytes(mean_read(group.sum)), group.name()),
       compare(summary, group, {"mmap", "buffered:chunk=256K"})}};
}

Found hot_random_reads(const Summary& summary) {
  constexpr uint64_t kFromMemoryNs = 10'000;
  const FileGroup group(summary, [](const FileSummary& file) {
    return is_native(file) && is_read_at_random(file) && file.own_direct_calls == 0 && file.is_timed &&
           file.latency_ns.quantile(0.9) < kFromMemoryNs;
  });
  if (group.sum.read_calls < kManyCalls) return {};
  return {{"hot-random-reads", info,
           fmt::format("{} of {} on average, at scattered offsets of {} and served from memory, took {} in "
                       "all, in a run of {}. A "
                       "mapping would serve them with no system call.",
                       count(group.sum.read_calls, "read"), bytes(mean_read(group.sum)), group.name(),
                       units::seconds(group.sum.read_ns / 1e9), units::seconds(summary.wall_seconds)),
           compare(summary, group, {"mmap"})}};
}

Found small_files(const Summary& summary) {
  const FileGroup group(summary, [](const FileSummary& file) {
    return file.size_each() < 64 * kKiB && (file.read_bytes > 0 || file.mapped_bytes > 0) &&
           file.read_bytes <= 2 * file.size;
  });
  if (group.count < 200 || 2 * group.sum.read_calls < summary.totals.read_calls) return {};
  return {
      {"small-files", info,
       fmt::format(
           "{} under 64 KiB were each read about once. Making and removing a mapping costs more than reading "
           "such a file, so mmap is unlikely to help.",
           count(group.count, "file")),
       compare(summary, group, {"mmap:min=0"})}};
}

Found read_amplification(const Summary& summary) {
  const double factor = summary.read_amplification().value_or(0);
  const uint64_t device = summary.device_bytes.value_or(0);
  // Libraries fetched as the program starts are not its reads, so some file must show the growth too.
  const FileGroup fetched(summary,
                          [](const FileSummary& file) { return !was_warm(file) || file.direct_bytes > 0; });
  if (factor < 3 || device < 8 * kMiB || fetched.files.empty() || summary.totals.loaded_bytes > device / 2)
    return {};
  const bool by_direct = summary.totals.direct_bytes > device / 2;
  const bool rewritten = summary.totals.changed_bytes > summary.totals.read_bytes / 2;
  return {
      {"read-amplification", warning,
       fmt::format(
           "The device supplied {}, {} times the {} touched. {}", bytes(device), units::number(factor),
           bytes(summary.totals.touched_bytes.value_or(0)),
           by_direct
               ? "O_DIRECT fetches the same blocks again for every read."
               : "Read-ahead fetched pages that were never used, or pages were evicted and fetched again."),
       compare(summary, fetched,
               {by_direct   ? (fetched.sum.own_direct_calls > 0 ? "buffered" : "direct")
                : rewritten ? "mmap:advice=random"
                : summary.uses_mappings() && fetched.sum.mapping_pattern.name() == "sequential"
                    ? "native:advice=sequential"
                    : "native:advice=random"},
               true)}};
}

Found thrashing(const Summary& summary) {
  const uint64_t faults = summary.major_faults.value_or(0);
  const uint64_t pages = (summary.totals.mapping_touched_bytes.value_or(summary.totals.mapped_bytes) +
                          summary.totals.rewritten_bytes -
                          std::min(summary.totals.rewritten_bytes, summary.totals.reread_bytes.value_or(0))) /
                         4096;
  const bool refaults =
      faults >= kManyCalls && faults > 2 * pages && !summary.filtered && !summary.missed_reads();
  const bool swaps = summary.swap_bytes.value_or(0) >= 16 * kMiB && faults > 0;
  if (!refaults && !swaps) return {};
  return {
      {"thrashing", warning,
       fmt::format(
           "{} for {} in use{}. Pages are being evicted and fetched again, so memory is too small for this "
           "working set, and explicit reads cope with that better than faults.",
           count(faults, "major fault"), count(pages, "mapped page"),
           swaps ? fmt::format(", while the machine swapped {}", bytes(*summary.swap_bytes)) : ""),
       compare(summary, own_files(summary), {"native:advice=random", "direct"})}};
}

Found direct_on_warm_cache(const Summary& summary) {
  const FileGroup group(summary,
                        [](const FileSummary& file) { return file.direct_bytes > 0 && was_warm(file); });
  if (group.sum.direct_bytes < kMiB) return {};
  return {
      {"direct-on-warm-cache", warning,
       fmt::format("{} of {} was read with O_DIRECT while it was in the page cache, so the device did what "
                   "memory could have.",
                   bytes(group.sum.direct_bytes), group.name()),
       compare(summary, group, {group.sum.own_direct_calls > 0 ? "buffered" : "direct"})}};
}

Found tiny_direct_reads(const Summary& summary) {
  const FileGroup group(summary, [&](const FileSummary& file) {
    const abi::Rule* rule = summary.policy.match(file);
    const bool was_read_ahead = rule != nullptr && rule->chunk != 0 && file.pattern.name() == "sequential" &&
                                !file.fallbacks.contains(abi::Reason::chunk_on_writable);
    const bool was_queued =
        file.calls.contains(abi::Op::aio_read) || file.calls.contains(abi::Op::uring_read);
    return file.direct_bytes > 0 && mean_read(file) <= 16 * kKiB && !was_read_ahead && !was_queued;
  });
  if (group.sum.read_calls < kManyCalls / 4) return {};
  return {
      {"tiny-direct-reads", warning,
       fmt::format("{} with O_DIRECT of {} each, on {}. Every one waits for the device, with no read-ahead.",
                   count(group.sum.read_calls, "read"), bytes(mean_read(group.sum)), group.name()),
       compare(summary, group, {"direct:chunk=1M", group.sum.own_direct_calls > 0 ? "buffered" : "direct"},
               true)}};
}

Found cache_flood(const Summary& summary) {
  const FileGroup group(summary, [](const FileSummary& file) {
    return was_cold(file) && file.pattern.name() == "sequential" &&
           file.reread_bytes.value_or(0) < file.read_bytes / 10 && file.direct_bytes == 0 &&
           file.resident_at_end.value_or(file.read_bytes) >= file.read_bytes / 10;
  });
  if (group.sum.read_bytes < std::min(summary.memory_bytes.value_or(UINT64_MAX) / 10, 128 * kMiB)) return {};
  return {
      {"cache-flood", info,
       fmt::format(
           "{} of {} was read once, from cold, through the page cache. It displaces pages that other work "
           "would have used again.",
           bytes(group.sum.read_bytes), group.name()),
       compare(summary, group, {"buffered:nocache", "direct:chunk=1M"}, true)}};
}

Found large_working_set(const Summary& summary) {
  const std::optional<CacheCurve>& curve = summary.cache_curve;
  // With no curve, all that was touched may be needed.
  const uint64_t need = curve ? curve->need_bytes : summary.totals.touched_bytes.value_or(0);
  if (!summary.memory_bytes || need <= *summary.memory_bytes / 2) return {};
  std::string misses;
  if (const auto at_half = curve ? curve->miss_bytes_at(*summary.memory_bytes / 2) : std::nullopt) {
    misses = fmt::format(" With half of that as cache, reads would fetch {}, against {} with no limit.",
                         bytes(*at_half), bytes(curve->points.back().miss_bytes));
  }
  return {{"large-working-set", warning,
           fmt::format("The program needs {}{} of page cache, and has {} of memory for that and all else.{} "
                       "As data outgrows the cache, mmap loses its "
                       "lead and direct I/O gains.",
                       qualifier(curve ? summary.cache_accuracy : Accuracy::upper), bytes(need),
                       bytes(*summary.memory_bytes), misses),
           compare(summary, own_files(summary), {"mmap:advice=random", "direct"}, true)}};
}

Found slow_storage_mapped(const Summary& summary) {
  const FileGroup group(summary, [](const FileSummary& file) {
    const bool mapped =
        file.mapped_bytes > 0 || (file.strategy == abi::StrategyId::mmap && file.rewritten_bytes > 0);
    return mapped && file.storage && (file.storage->is_network || file.storage->spins());
  });
  if (group.files.empty()) return {};
  const bool network = group.files[0]->storage->is_network;
  return {
      {"mmap-on-slow-storage", warning,
       fmt::format(
           "{} is mapped from a {}. Each fault stalls the thread for a whole round trip, and an I/O error "
           "arrives as SIGBUS.",
           group.name(), network ? "network file system" : "spinning disk"),
       compare(summary, group,
               {summary.uses_mappings() ? "native:advice=willneed" : "mmap", "native:advice=sequential"},
               true)}};
}

Found near_limit(std::optional<uint64_t> peak, std::optional<uint64_t> limit, const char* id,
                 const char* noun, const char* setting) {
  if (!peak || !limit || ratio(*peak, *limit) < 0.8) return {};
  return {{id, warning,
           fmt::format("A process held {} against a limit of {}. Past it, calls fail; raise {}.",
                       count(*peak, noun), count(*limit), setting)}};
}

Found near_map_limit(const Summary& summary) {
  return near_limit(summary.peak_mappings, summary.max_map_count, "near-map-limit", "mapping",
                    "vm.max_map_count");
}

Found near_descriptor_limit(const Summary& summary) {
  return near_limit(summary.peak_descriptors, summary.descriptor_limit, "near-open-file-limit", "descriptor",
                    "ulimit -n");
}

Found failed_mmap(const Summary& summary) {
  const FileGroup group(summary, [](const FileSummary& file) { return file.failed_mmaps > 0; });
  if (group.files.empty()) return {};
  return {
      {"failed-mmap", warning,
       fmt::format(
           "{} of the program failed, on {}. It may have fallen back to slower reads; the usual causes are "
           "ulimit -v, vm.max_map_count and the file system.",
           count(group.sum.failed_mmaps, "mmap call"), group.name()),
       compare(summary, group, {"mmap:window=128M"})}};
}

}  // namespace

void find_patterns(const Summary& summary, std::vector<Finding>& findings) {
  if (summary.uses_mappings()) find_mapping_patterns(summary, findings);
  for (const auto find : {hot_random_reads, small_reads, small_files, read_amplification, thrashing,
                          direct_on_warm_cache, tiny_direct_reads, cache_flood, large_working_set,
                          slow_storage_mapped, near_map_limit, near_descriptor_limit, failed_mmap}) {
    if (Found found = find(summary)) findings.push_back(finding_of(std::move(*found)));
  }
  if (!summary.uses_mappings()) find_mapping_patterns(summary, findings);
}

}  // namespace readshim
