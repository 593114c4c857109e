// Findings about how the program reads.
#include "analyzer/advice/findings.h"

namespace readshim {
namespace {

using namespace units;
using Id = FindingId;
using enum Idea;

constexpr uint64_t kManyCalls = 1000;
constexpr CacheState kCold = CacheState::cold;

bool is_read_often_as_it_was(const FileSummary& file) {
  return file.changed_bytes == 0 && !file.is_copied_in_kernel() && file.reads_each() >= 32;
}

// Whichever the program does not do by itself, so that the baseline is the other.
Idea other_caching(const FileSet& group) {
  return group.sum.own_direct_calls > 0 ? use_cache : read_directly;
}

void small_reads(const Summary& summary, Findings& findings) {
  const FileSet group(summary, [](const FileSummary& file) {
    return is_read_often_as_it_was(file) &&
           (file.mean_read() < 2 * kKiB || (file.mean_read() <= 16 * kKiB && file.pattern.is_sequential()));
  });
  if (group.sum.read_calls < kManyCalls) return;
  findings.add(Id::small_reads,
               "{} of {} each on average, on {}. At that size the system call costs more than the copy.",
               count(group.sum.read_calls, "read"), bytes(group.sum.mean_read()), group.name());
  offer(findings.back(), summary, group, {map_reads, buffer_small_reads});
}

void hot_random_reads(const Summary& summary, Findings& findings) {
  constexpr uint64_t kFromMemoryNs = 10'000;
  const FileSet group(summary, [](const FileSummary& file) {
    return is_read_often_as_it_was(file) && file.mean_read() <= 64 * kKiB && file.pattern.reads() > 0 &&
           !file.pattern.is_sequential() && file.own_direct_calls == 0 && file.is_timed &&
           file.latency_ns.quantile(0.9) < kFromMemoryNs;
  });
  if (group.sum.read_calls < kManyCalls) return;
  findings.add(Id::hot_random_reads,
               "{} of {} on average, at scattered offsets of {} and served from memory, took {} in all, in a "
               "run of {}. A mapping would serve them with no system call.",
               count(group.sum.read_calls, "read"), bytes(group.sum.mean_read()), group.name(),
               units::nanoseconds(group.sum.read_ns), units::seconds(summary.wall_seconds));
  offer(findings.back(), summary, group, {map_reads});
}

void small_files(const Summary& summary, Findings& findings) {
  const FileSet group(summary, [](const FileSummary& file) {
    return file.size_each() < 64 * kKiB && file.read_bytes + file.mapped_bytes > 0 &&
           file.read_bytes <= 2 * file.size;
  });
  if (group.count < 200 || 2 * group.sum.read_calls < summary.totals.read_calls) return;
  findings.add(Id::small_files,
               "{} under 64 KiB were each read about once. Making and removing a mapping costs more than "
               "reading such a file, so mmap is unlikely to help.",
               count(group.count, "file"));
  offer(findings.back(), summary, group, {map_small_files});
}

void read_amplification(const Summary& summary, Findings& findings) {
  const Figures& totals = summary.totals;
  const Quantity factor = summary.read_amplification();
  const uint64_t device = summary.used.device_bytes.value_or(0);
  // Libraries fetched as the program starts are not its reads, so some file must show the growth too.
  const FileSet fetched(summary,
                        [](const FileSummary& file) { return !file.was_warm() || file.direct_bytes > 0; });
  if (factor.value_or(0) < 3 || device < 8 * kMiB || fetched.files.empty() ||
      totals.loaded_bytes > device / 2)
    return;
  const bool by_direct = totals.direct_bytes > device / 2;
  const bool by_prefetch =
      excess(fetched.sum.prefetch_bytes, fetched.sum.dropped_prefetch_bytes) > device / 2;
  findings.add(
      Id::read_amplification, "The device supplied {}, {} times what was touched ({}). {}", bytes(device),
      factor.in_words(units::number), totals.touched_bytes.in_words(bytes),
      by_direct ? "O_DIRECT fetches the same blocks again for every read."
      : by_prefetch
          ? "The program prefetched pages that it never used."
          : "Read-ahead fetched pages that were never used, or pages were evicted and fetched again.");
  const Idea idea = by_direct                                      ? other_caching(fetched)
                    : by_prefetch                                  ? drop_prefetch
                    : totals.changed_bytes > totals.read_bytes / 2 ? map_scatter
                    : !summary.uses_mappings()                     ? hint_scatter
                    : fetched.sum.mapping_pattern.is_sequential()  ? hint_scanned_mapping
                                                                   : hint_scattered_mapping;
  offer(findings.back(), summary, fetched, {idea}, kCold);
}

void thrashing(const Summary& summary, Findings& findings) {
  const Figures& totals = summary.totals;
  const uint64_t faults = summary.used.major_faults.value_or(0);
  const uint64_t swapped = summary.used.swap_bytes.value_or(0);
  const uint64_t pages = (totals.mapping_touched_bytes.value_or(totals.mapped_bytes) +
                          excess(totals.rewritten_bytes, totals.reread_bytes.value_or(0))) /
                         4096;
  const bool refaults = faults >= kManyCalls && faults > 2 * pages && !summary.scope.filtered &&
                        summary.coverage.saw(Seen::all);
  const bool swaps = swapped >= 16 * kMiB && faults > 0;
  if (!refaults && !swaps) return;
  findings.add(Id::thrashing,
               "{} for {} mapped pages in use{}. Pages are being evicted and fetched again, so memory is too "
               "small for "
               "this working set, and explicit reads cope with that better than faults.",
               count(faults, "major fault"),
               Amount(pages, totals.mapping_touched_bytes.accuracy).in_words(units::whole),
               swaps ? ", while the machine swapped " + bytes(swapped) : "");
  offer(findings.back(), summary, FileSet(summary), {hint_scattered_mapping, read_directly});
}

void direct_on_warm_cache(const Summary& summary, Findings& findings) {
  const FileSet group(summary,
                      [](const FileSummary& file) { return file.direct_bytes > 0 && file.was_warm(); });
  if (group.sum.direct_bytes < kMiB) return;
  findings.add(Id::direct_on_warm_cache,
               "{} of {} was read with O_DIRECT while it was in the page cache, so the device did what "
               "memory could have.",
               bytes(group.sum.direct_bytes), group.name());
  offer(findings.back(), summary, group, {other_caching(group)});
}

void tiny_direct_reads(const Summary& summary, Findings& findings) {
  const FileSet group(summary, [&](const FileSummary& file) {
    const abi::Rule* rule = summary.run.policy.match(file);
    const bool was_read_ahead = rule != nullptr && rule->chunk != 0 && file.pattern.is_sequential() &&
                                !file.fallbacks.contains(abi::Reason::chunk_on_writable);
    const bool was_queued =
        file.calls.contains(abi::Op::aio_read) || file.calls.contains(abi::Op::uring_read);
    return file.direct_bytes > 0 && file.mean_read() <= 16 * kKiB && !was_read_ahead && !was_queued;
  });
  if (group.sum.read_calls < kManyCalls / 4) return;
  findings.add(Id::tiny_direct_reads,
               "{} with O_DIRECT of {} each, on {}. Every one waits for the device, with no read-ahead.",
               count(group.sum.read_calls, "read"), bytes(group.sum.mean_read()), group.name());
  offer(findings.back(), summary, group, {scan_directly, other_caching(group)}, kCold);
}

void cache_flood(const Summary& summary, Findings& findings) {
  const FileSet group(summary, [](const FileSummary& file) {
    return file.was_cold() && file.pattern.is_sequential() &&
           file.reread_bytes.value_or(0) < file.read_bytes / 10 && file.direct_bytes == 0 &&
           file.resident_at_end.value_or(file.read_bytes) >= file.read_bytes / 10;
  });
  if (group.sum.read_bytes < std::min(summary.used.memory_bytes.value_or(UINT64_MAX) / 10, 128 * kMiB))
    return;
  findings.add(Id::cache_flood,
               "{} of {} was read once, from cold, through the page cache. It displaces pages that other "
               "work would have used again.",
               bytes(group.sum.read_bytes), group.name());
  offer(findings.back(), summary, group, {drop_behind, scan_directly}, kCold);
}

void large_working_set(const Summary& summary, Findings& findings) {
  const std::optional<CacheCurve>& curve = summary.cache_curve;
  const std::optional<uint64_t>& memory = summary.used.memory_bytes;
  // With no curve, all that was touched may be needed.
  const Amount need =
      curve ? summary.cache_need : Amount(summary.totals.touched_bytes.value, Accuracy::upper);
  if (!memory || need.value <= *memory / 2) return;
  std::string misses;
  if (const auto at_half = curve ? curve->miss_bytes_at(*memory / 2) : std::nullopt)
    misses = fmt::format(" With half of that as cache, reads would fetch {}, against {} with no limit.",
                         bytes(*at_half), bytes(curve->points.back().miss_bytes));
  findings.add(Id::large_working_set,
               "The program needs {} of page cache, and has {} of memory for that and all else.{} As data "
               "outgrows the cache, mmap loses its lead and direct I/O gains.",
               need.in_words(bytes), bytes(*memory), misses);
  offer(findings.back(), summary, FileSet(summary), {map_scatter, read_directly}, kCold);
}

void slow_storage_mapped(const Summary& summary, Findings& findings) {
  const FileSet group(summary, [](const FileSummary& file) {
    const bool mapped = file.mapped_bytes > 0 ||
                        (abi::reads_from(file.strategy, abi::Source::mapping) && file.rewritten_bytes > 0);
    return mapped && file.storage && (file.storage->is_network || file.storage->spins());
  });
  if (group.files.empty()) return;
  findings.add(Id::mmap_on_slow_storage,
               "{} is mapped from a {}. Each fault stalls the thread for a whole round trip, and an I/O "
               "error arrives as SIGBUS.",
               group.name(), group.files[0]->storage->is_network ? "network file system" : "spinning disk");
  offer(findings.back(), summary, group, {summary.uses_mappings() ? prefetch_mapping : map_reads, hint_scan},
        kCold);
}

void near_limits(const Summary& summary, Findings& findings) {
  const auto check = [&](Id id, std::optional<uint64_t> peak, std::optional<uint64_t> limit, const char* noun,
                         const char* setting) {
    if (peak && limit && ratio(*peak, *limit) >= 0.8)
      findings.add(id, "A process held {} against a limit of {}. Past it, calls fail; raise {}.",
                   count(*peak, noun), count(*limit), setting);
  };
  const Resources& used = summary.used;
  check(Id::near_map_limit, used.peak_mappings, used.max_map_count, "mapping", "vm.max_map_count");
  check(Id::near_open_file_limit, used.peak_descriptors, used.descriptor_limit, "descriptor", "ulimit -n");
}

void failed_mmap(const Summary& summary, Findings& findings) {
  const FileSet group(summary, [](const FileSummary& file) { return file.failed_mmaps > 0; });
  if (group.files.empty()) return;
  findings.add(Id::failed_mmap,
               "{} of the program failed, on {}. It may have fallen back to slower reads; the usual causes "
               "are ulimit -v, vm.max_map_count and the file system.",
               count(group.sum.failed_mmaps, "mmap call"), group.name());
  offer(findings.back(), summary, group, {map_in_windows});
}

}  // namespace

void find_read_patterns(const Summary& summary, Findings& findings) {
  for (const auto find :
       {hot_random_reads, small_reads, small_files, read_amplification, thrashing, direct_on_warm_cache,
        tiny_direct_reads, cache_flood, large_working_set, slow_storage_mapped, near_limits, failed_mmap})
    find(summary, findings);
}

}  // namespace readshim
