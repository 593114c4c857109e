// Findings about how the program uses its mappings.
#include "analyzer/advice/findings.h"
#include "analyzer/advice/preread_use.h"

namespace readshim {
namespace {

using units::bytes;
using units::kMiB;
using Id = FindingId;
using Hint = abi::Advice;
using enum Idea;

constexpr CacheState kCold = CacheState::cold;

void mapped_not_touched(const Summary& summary, Findings& findings) {
  const auto is_sparse = [](const FileSummary& file) {
    const Amount& touched = file.mapping_touched_bytes;
    return file.loaded_bytes == 0 && !touched.may_be_low() &&
           touched.value_or(UINT64_MAX) < file.mapped_bytes / 10;
  };
  const FileSet group(summary, is_sparse);
  if (group.sum.mapped_bytes < 16 * kMiB) return;
  const FileSet wasteful(summary, [&](const FileSummary& file) {
    return is_sparse(file) && file.prefaulted_bytes == 0 && !file.mapping_pattern.is_sequential() &&
           !file.was_advised(Hint::random);
  });
  const bool wastes = wasteful.sum.mapped_bytes >= group.sum.mapped_bytes / 10;
  findings.add(Id::mapped_not_touched,
               "{} of {} is mapped, but {} was touched. A throughput worked out from the mapped size would "
               "be false{}.",
               bytes(group.sum.mapped_bytes), group.name(), group.sum.mapping_touched_bytes.in_words(bytes),
               wastes ? ", and from cold, read-ahead fetches pages that are never used"
               : group.sum.prefaulted_bytes > 0 ? ", and the program prefaults pages that it never uses"
                                                : "");
  if (wastes) return offer(findings.back(), summary, wasteful, {hint_scattered_mapping}, kCold);
  if (excess(group.sum.prefetch_bytes, group.sum.dropped_prefetch_bytes) > group.sum.mapped_bytes / 10)
    offer(findings.back(), summary, group, {drop_prefetch}, kCold);
}

void advice_against_pattern(const Summary& summary, Findings& findings) {
  const FileSet scanned(summary, [](const FileSummary& file) {
    return file.mapping_pattern.is_sequential() && file.was_advised(Hint::random);
  });
  const FileSet scattered(summary, [](const FileSummary& file) {
    return file.mapping_pattern.is_random() && file.was_advised(Hint::sequential);
  });
  if (std::max(scanned.sum.timed_bytes, scattered.sum.timed_bytes) < kMiB) return;
  if (scanned.sum.timed_bytes > scattered.sum.timed_bytes) {
    findings.add(Id::advice_against_pattern,
                 "{} is advised as random, but its pages were first touched in order. From cold, each then "
                 "waits for the device alone.",
                 scanned.name());
    return offer(findings.back(), summary, scanned, {drop_mapping_hint, hint_scanned_mapping}, kCold);
  }
  findings.add(Id::advice_against_pattern,
               "{} is advised as sequential, but its pages were first touched in scattered order. From cold, "
               "each fault then fetches far more than it needs, and the kernel drops those pages first.",
               scattered.name());
  offer(findings.back(), summary, scattered, {drop_mapping_hint, hint_scattered_mapping}, kCold);
}

void unadvised_mapping(const Summary& summary, Findings& findings) {
  const auto is_unadvised = [](const FileSummary& file) {
    return file.loaded_bytes == 0 && file.prefaulted_bytes <= file.mapped_bytes / 2 &&
           !file.modified_in_run && !file.has_order_hint && !file.was_advised(Hint::random) &&
           !file.was_advised(Hint::sequential);
  };
  const FileSet scanned(summary, [&](const FileSummary& file) {
    return is_unadvised(file) && file.mapping_pattern.is_sequential();
  });
  // mapped-not-touched has the same advice for a file of which little is used.
  const FileSet scattered(summary, [&](const FileSummary& file) {
    return is_unadvised(file) && file.mapping_pattern.is_random() &&
           file.mapping_touched_bytes.value >= file.mapped_bytes / 10;
  });
  if (std::max(scanned.sum.timed_bytes, scattered.sum.timed_bytes) < 16 * kMiB) return;
  if (scanned.sum.timed_bytes > scattered.sum.timed_bytes) {
    findings.add(Id::scanned_mapping,
                 "The pages of {} were first touched in order, and the kernel was not told so. From cold, it "
                 "would then read further ahead.",
                 scanned.name());
    return offer(findings.back(), summary, scanned, {hint_scanned_mapping}, kCold);
  }
  findings.add(
      Id::scattered_mapping,
      "The pages of {} were first touched in scattered order, and the kernel was not told so. Each fault "
      "from cold then fetches its neighbours too, which pays only while they all fit in memory.",
      scattered.name());
  offer(findings.back(), summary, scattered, {hint_scattered_mapping}, kCold);
}

void mostly_touched(const Summary& summary, Findings& findings) {
  const FileSet group = worth_copying(summary);
  if (group.files.empty()) return;
  findings.add(Id::mostly_touched,
               "{} of {} is mapped, and {} of it was {}. From cold, a few large reads into memory "
               "can fetch it sooner than page faults do.",
               bytes(group.sum.mapped_bytes), group.name(), group.sum.mapping_touched_bytes.in_words(bytes),
               std::ranges::any_of(group.files, &FileSummary::prefault_hides_use) ? "touched or prefaulted"
                                                                                  : "touched");
  offer(findings.back(), summary, group, {copy_mapping, copy_mapping_directly}, kCold);
}

void use_of_copies(const Summary& summary, Findings& findings) {
  const FileSet group(summary, [](const FileSummary& file) { return file.loaded_bytes > 0; });
  if (group.files.empty()) return;
  const std::string start =
      fmt::format("preread loaded {} of {}", bytes(group.sum.loaded_bytes), group.name());
  const Amount& touched = group.sum.mapping_touched_bytes;
  if (summary.run.touch == abi::TouchMode::bound) {
    findings.add(
        Id::loaded_use_unknown,
        "{}. Every page of a copy is present, so only --touch exact can tell how much of it is used.", start);
    findings.back().command = run_line(summary, {"--io", summary.run.policy.spelling(), "--touch", "exact"});
  } else if (!touched.may_be_low() && touched.value_or(UINT64_MAX) < group.sum.mapped_bytes / 2) {
    findings.add(Id::loaded_not_touched,
                 "{}, but only {} was touched. The rest cost time and memory for nothing.", start,
                 touched.in_words(bytes));
  }
}

}  // namespace

void find_mapping_patterns(const Summary& summary, Findings& findings) {
  for (const auto find :
       {advice_against_pattern, mapped_not_touched, mostly_touched, unadvised_mapping, use_of_copies})
    find(summary, findings);
}

}  // namespace readshim
