// Findings about how the program uses its mappings.
#include <fmt/format.h>

#include <algorithm>

#include "analyzer/advice/effect.h"
#include "analyzer/advice/findings.h"
#include "analyzer/advice/observation.h"
#include "analyzer/advice/preread_use.h"
#include "analyzer/base/units.h"

namespace readshim {
namespace {

using units::bytes;
using units::kMiB;
using enum Severity;

bool is_scanned(const FileSummary& file) { return file.mapping_pattern.name() == "sequential"; }
bool is_scattered(const FileSummary& file) { return file.mapping_pattern.name() == "random"; }
// By the program or by the policy.
bool was_advised(const FileSummary& file, abi::Advice advice) {
  const bool is_random = advice == abi::Advice::random;
  return (is_random ? file.advised_random_bytes : file.advised_sequential_bytes) > file.mapped_bytes / 2 ||
         file.hints.contains(is_random ? "advice=random" : "advice=sequential");
}

Found mapped_not_touched(const Summary& summary) {
  const auto is_sparse = [](const FileSummary& file) {
    return file.loaded_bytes == 0 && file.mapping_touched_bytes &&
           !has(file.touched_accuracy, Accuracy::lower) &&
           *file.mapping_touched_bytes < file.mapped_bytes / 10;
  };
  const FileGroup group(summary, is_sparse);
  if (group.sum.mapped_bytes < 16 * kMiB) return {};
  const FileGroup wasteful(summary, [&](const FileSummary& file) {
    return is_sparse(file) && !is_scanned(file) && !was_advised(file, abi::Advice::random);
  });
  const bool wastes = wasteful.sum.mapped_bytes >= group.sum.mapped_bytes / 10;
  return {
      {"mapped-not-touched", info,
       fmt::format(
           "{} of {} is mapped, but {}{} was touched. A throughput worked out from the mapped size would be "
           "false{}.",
           bytes(group.sum.mapped_bytes), group.name(),
           group.sum.touched_accuracy == Accuracy::upper ? "at most " : "",
           bytes(group.sum.mapping_touched_bytes.value_or(0)),
           wastes ? ", and from cold, read-ahead fetches pages that are never used" : ""),
       wastes ? compare(summary, wasteful, {"native:advice=random"}, true) : Suggestion{}}};
}

Found advice_against_pattern(const Summary& summary) {
  const FileGroup scanned(summary, [](const FileSummary& file) {
    return is_scanned(file) && was_advised(file, abi::Advice::random);
  });
  const FileGroup scattered(summary, [](const FileSummary& file) {
    return is_scattered(file) && was_advised(file, abi::Advice::sequential);
  });
  const bool is_scan = scanned.sum.timed_bytes > scattered.sum.timed_bytes;
  const FileGroup& group = is_scan ? scanned : scattered;
  if (group.sum.timed_bytes < kMiB) return {};
  return {{"advice-against-pattern", warning,
           fmt::format(is_scan ? fmt::runtime("{} is advised as random, but its pages were first touched in "
                                              "order. From cold, each then waits for the device alone.")
                               : fmt::runtime("{} is advised as sequential, but its pages were first touched "
                                              "in scattered order. From cold, each fault then fetches far "
                                              "more than it needs, and the kernel drops those pages first."),
                       group.name()),
           compare(summary, group,
                   {"native:advice=normal", is_scan ? "native:advice=sequential" : "native:advice=random"},
                   true)}};
}

Found unadvised_mapping(const Summary& summary) {
  const auto is_unadvised = [](const FileSummary& file) {
    return file.loaded_bytes == 0 && !file.modified_in_run && !file.hints.contains("MADV_RANDOM") &&
           !file.hints.contains("MADV_SEQUENTIAL") && !was_advised(file, abi::Advice::random) &&
           !was_advised(file, abi::Advice::sequential);
  };
  const FileGroup scanned(summary,
                          [&](const FileSummary& file) { return is_unadvised(file) && is_scanned(file); });
  // mapped-not-touched has the same advice for a file of which little is used.
  const FileGroup scattered(summary, [&](const FileSummary& file) {
    return is_unadvised(file) && is_scattered(file) && file.mapping_touched_bytes >= file.mapped_bytes / 10;
  });
  if (std::max(scanned.sum.timed_bytes, scattered.sum.timed_bytes) < 16 * kMiB) return {};
  if (scanned.sum.timed_bytes > scattered.sum.timed_bytes) {
    return {{"scanned-mapping", info,
             fmt::format("The pages of {} were first touched in order, and the kernel was not told so. From "
                         "cold, it would then read further ahead.",
                         scanned.name()),
             compare(summary, scanned, {"native:advice=sequential"}, true)}};
  }
  return {
      {"scattered-mapping", info,
       fmt::format(
           "The pages of {} were first touched in scattered order, and the kernel was not told so. Each "
           "fault from cold then fetches its neighbours too, which pays only while they all fit in memory.",
           scattered.name()),
       compare(summary, scattered, {"native:advice=random"}, true)}};
}

Found mostly_touched(const Summary& summary) {
  const FileGroup group = worth_loading(summary);
  if (group.files.empty()) return {};
  return {
      {"mostly-touched", info,
       fmt::format("{} of {} is mapped read-only, and {}{} of it was {}. From cold, a few large reads into "
                   "memory can fetch it sooner than page faults do.",
                   bytes(group.sum.mapped_bytes), group.name(),
                   has(group.sum.touched_accuracy, Accuracy::upper) ? "up to " : "",
                   bytes(std::min(mapping_work(group.sum), group.sum.mapped_bytes)),
                   group.sum.prefaulted_bytes > 0 ? "touched or prefaulted" : "touched"),
       compare(summary, group, {"preread", "preread:via=direct"}, true)}};
}

// Also says how to learn what a copy hides.
Found loaded(const Summary& summary) {
  const FileGroup group(summary, [](const FileSummary& file) { return file.loaded_bytes > 0; });
  if (group.files.empty()) return {};
  const std::string start =
      fmt::format("preread loaded {} of {}", bytes(group.sum.loaded_bytes), group.name());
  if (summary.touch == abi::TouchMode::bound) {
    return {
        {"loaded-use-unknown",
         info,
         start + ". Every page of a copy is present, so only --touch exact can tell how much of it is used.",
         {command_line(summary, "run", {"--io", summary.policy.spelling(), "--touch", "exact"})}}};
  }
  const auto touched = group.sum.mapping_touched_bytes;
  if (!touched || has(group.sum.touched_accuracy, Accuracy::lower) || *touched >= group.sum.mapped_bytes / 2)
    return {};
  return {{"loaded-not-touched", warning,
           fmt::format("{}, but only {} was touched. The rest cost time and memory for nothing.", start,
                       bytes(*touched))}};
}

}  // namespace

void find_mapping_patterns(const Summary& summary, std::vector<Finding>& findings) {
  for (const auto find :
       {advice_against_pattern, mapped_not_touched, mostly_touched, unadvised_mapping, loaded}) {
    if (Found found = find(summary)) findings.push_back(finding_of(std::move(*found)));
  }
}

}  // namespace readshim
