// Findings about what the program takes of the machine.
#include "analyzer/advice/findings.h"

namespace readshim {
namespace {

using namespace units;
using Id = FindingId;
using enum Idea;

// Where a file's pages were seen to be fetched again, the cause has a finding of its own.
void swapping(const Summary& summary, Findings& findings) {
  const uint64_t swapped = summary.used.swap_bytes.value_or(0);
  if (swapped < 16 * kMiB || summary.used.major_faults.value_or(0) == 0 || findings.has(Id::thrashing))
    return;
  findings.add(Id::thrashing,
               "The machine swapped {} during the run, in which the program took {}. Memory is too small for "
               "all that runs here.",
               bytes(swapped), count(summary.used.major_faults.value_or(0), "major fault"));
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
  offer(findings.back(), summary, group, {drop_behind, scan_directly});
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
  offer(findings.back(), summary, FileSet(summary), {map_scatter, read_directly});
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
  if (!summary.was_cold()) findings.back().command = run_line(summary, {"--cache", "cold"});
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

void find_resource_use(const Summary& summary, Findings& findings) {
  for (const auto find :
       {swapping, cache_flood, large_working_set, slow_storage_mapped, near_limits, failed_mmap})
    find(summary, findings);
}

}  // namespace readshim
