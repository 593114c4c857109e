// Findings about promises that the user, the file system or the kernel did not keep.
#include <fmt/format.h>

#include <algorithm>

#include "analyzer/advice/findings.h"
#include "analyzer/advice/patterns.h"
#include "analyzer/base/text.h"
#include "analyzer/base/units.h"

namespace readshim {
namespace {

using Findings = std::vector<Finding>;
using units::bytes;

void file_changed(const Summary& summary, Findings& findings) {
  const auto changed = [](const FileSummary& file) { return file.changed_while_stable; };
  FileGroup group(summary, changed);
  for (const FileSummary& file : summary.files) {
    if (!file.is_system || !changed(file)) continue;
    group.files.push_back(&file);
    ++group.count;
  }
  if (group.files.empty()) return;
  const auto only_copied = [&](const FileSummary* file) {
    const abi::Rule* rule = summary.policy.match(*file);
    return rule != nullptr && rule->strategy == abi::StrategyId::preread && !rule->stable;
  };
  if (std::ranges::all_of(group.files, only_copied)) {
    findings.push_back(
        {"file-changed", Severity::error,
         fmt::format("{} changed while preread had a copy of it, so the program may have read old "
                     "bytes. Narrow the rule with a glob.",
                     group.name())});
    return;
  }
  findings.push_back(
      {"file-changed", Severity::error,
       fmt::format("{} changed while open, although the policy calls it stable, so the program may "
                   "have read old bytes. Take stable out, or narrow its rule with a glob.",
                   group.name())});
}

// What real direct reads must have fetched from the device: each byte once at least, apart from holes.
uint64_t least_from_device(const FileSummary& file) {
  const uint64_t read = file.touched_accuracy == Accuracy::upper
                            ? 0
                            : std::min(file.direct_bytes, file.touched_bytes.value_or(0));
  // A server may have loaded it before the window whose device bytes we have.
  const uint64_t loaded = file.is_cut_to_window ? 0 : std::min(file.loaded_direct_bytes, file.mapped_bytes);
  const uint64_t distinct = std::max(read, loaded);
  return distinct - std::min(distinct, file.hole_bytes.value_or(file.size));
}

// Nothing but the direct reads can have put it there.
bool entered_the_cache(const FileSummary& file) {
  return file.direct_bytes == file.read_bytes && file.mapped_bytes == 0 && !file.modified_in_run &&
         file.resident_at_first_use && file.resident_at_end &&
         *file.resident_at_end > *file.resident_at_first_use + least_from_device(file) / 2;
}

void direct_was_buffered(const Summary& summary, Findings& findings) {
  constexpr uint64_t kEnoughToTell = 512 * units::kKiB;
  const FileGroup group(summary, [](const FileSummary& file) { return least_from_device(file) > 0; });
  uint64_t least = 0;
  uint64_t cached = 0;
  for (const FileSummary* file : group.files) {
    least += least_from_device(*file);
    if (entered_the_cache(*file)) cached += least_from_device(*file);
  }
  // A kernel that keeps no count of a process's reads gives no unseen bytes, and 0 for the device.
  const bool missed_device =
      summary.unseen_bytes && summary.device_bytes && *summary.device_bytes < least / 2;
  if (least < kEnoughToTell || (!missed_device && cached < least / 2)) return;
  findings.push_back(
      {"direct-was-buffered", Severity::warning,
       fmt::format(
           "{} of {} was read with O_DIRECT, but {}. The file system used its cache all the same, as btrfs "
           "does for compressed files and ZFS did before 2.3, so this run says nothing of direct I/O.",
           bytes(group.sum.direct_bytes + group.sum.loaded_direct_bytes), group.name(),
           missed_device ? "the device supplied only " + bytes(*summary.device_bytes)
                         : "it ended up in the page cache"),
       "readshim doctor " + shell_word(group.files[0]->path)});
}

void exact_unavailable(const Summary& summary, Findings& findings) {
  const FileGroup group(summary, [](const FileSummary& file) {
    return file.has_inexact_mapping && file.prefaulted_bytes == 0;
  });
  if (summary.touch != abi::TouchMode::exact || group.files.empty()) return;
  const char* why =
      group.files[0]->evicted_to_count
          ? "it was evicted to count it, but then something else read it into the page cache, or the process "
            "was killed"
          : "there was no asynchronous userfaultfd, which needs Linux 6.7, and it could not be evicted "
            "instead, which needs a file on a disk that you could write and that no other process has mapped";
  findings.push_back({"exact-unavailable", Severity::warning,
                      fmt::format("Touched bytes are an upper bound for {}: {}.", group.name(), why),
                      "readshim doctor " + shell_word(group.files[0]->path)});
}

void touch_evicted(const Summary& summary, Findings& findings) {
  const FileGroup group(summary, [](const FileSummary& file) { return file.evicted_to_count; });
  if (group.files.empty()) return;
  findings.push_back(
      {"touch-evicted", Severity::info,
       fmt::format("To count exactly without an asynchronous userfaultfd, --touch exact evicted {} "
                   "from the page cache and turned read-ahead off. Device bytes and major faults "
                   "are those of a cold run.",
                   group.name())});
}

void cap_findings(const Summary& summary, Findings& findings) {
  if (!summary.cap) return;
  const uint64_t cap = summary.cap->cap_bytes;
  if (summary.cap->kills > 0) {
    findings.push_back(
        {"out-of-memory", Severity::error,
         fmt::format("The kernel killed {}, since more than the cap of {} could not be reclaimed.",
                     units::count(summary.cap->kills, "process"), bytes(cap))});
  }
  if (auto broken = cap_not_held(cap, summary.bytes_past_cap)) findings.push_back(std::move(*broken));
  if (summary.trace_bytes > cap / 20) {
    findings.push_back(
        {"trace-under-cap", Severity::warning,
         fmt::format(
             "The trace of {} was written under the cap of {}, and its pages compete with the program's.{}",
             bytes(summary.trace_bytes), bytes(cap),
             summary.log == abi::LogMode::calls ? " --log counts keeps it small." : ""),
         summary.log == abi::LogMode::calls
             ? command_line(summary, "run", {"--io", summary.policy.spelling(), "--log", "counts"})
             : ""});
  }
}

}  // namespace

std::optional<Finding> cap_not_held(uint64_t cap_bytes, uint64_t bytes_past_cap) {
  if (bytes_past_cap <= std::max(cap_bytes / 10, 2 * units::kMiB)) return std::nullopt;
  return Finding{
      "cap-not-held", Severity::warning,
      fmt::format("The cap of {} did not hold: at least {} of the program's files was cached at the charge "
                  "of others. "
                  "That happens on tmpfs, and to files that another process maps or reads meanwhile.",
                  bytes(cap_bytes), bytes(bytes_past_cap))};
}

void find_broken_promises(const Summary& summary, Findings& findings) {
  for (const auto find : {file_changed, direct_was_buffered, exact_unavailable, touch_evicted, cap_findings})
    find(summary, findings);
}

}  // namespace readshim
