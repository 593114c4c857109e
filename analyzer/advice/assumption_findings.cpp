// Findings about what the user, the file system or the kernel was trusted to do, and did not.
#include "analyzer/advice/findings.h"
#include "analyzer/base/installation.h"
#include "analyzer/base/text.h"

namespace readshim {
namespace {

using units::bytes;
using Id = FindingId;

void file_changed(const Summary& summary, Findings& findings) {
  std::vector<const FileSummary*> changed;  // the system's files too
  bool only_copied = true;
  for (const FileSummary& file : summary.files) {
    if (!file.changed_while_stable) continue;
    changed.push_back(&file);
    const abi::Rule* rule = summary.run.policy.match(file);
    only_copied = only_copied && rule != nullptr && abi::replaces_mappings(rule->strategy) && !rule->stable;
  }
  if (changed.empty()) return;
  findings.add(Id::file_changed,
               "{} changed while {}, so the program may have read old bytes. {} rule with a glob.",
               name_files(changed[0]->path, changed.size()),
               only_copied ? "preread had a copy of it" : "open, although the policy calls it stable",
               only_copied ? "Narrow the" : "Take stable out, or narrow its");
}

// What real direct reads must have fetched from the device: each byte once at least, apart from holes.
uint64_t least_from_device(const FileSummary& file) {
  const uint64_t read = file.touched_bytes.accuracy == Accuracy::upper
                            ? 0
                            : std::min(file.direct_bytes, file.touched_bytes.value_or(0));
  // A server may have copied it before the window whose device bytes we have.
  const uint64_t copied = file.is_cut_to_window ? 0 : std::min(file.loaded_direct_bytes, file.mapped_bytes);
  return excess(std::max(read, copied), file.hole_bytes.value_or(file.size));
}

// Nothing but the direct reads can have put it there.
bool entered_the_cache(const FileSummary& file) {
  return file.direct_bytes == file.read_bytes && file.mapped_bytes == 0 && !file.modified_in_run &&
         file.resident_at_first_use &&
         file.resident_at_end > *file.resident_at_first_use + least_from_device(file) / 2;
}

FileSet files_read_directly(const Summary& summary) {
  return FileSet(summary, [](const FileSummary& file) { return least_from_device(file) > 0; });
}

std::string doctor_line(const FileSet& group) {
  return own_line("doctor ") + shell_word(group.files.at(0)->path);
}

void direct_was_buffered(const Summary& summary, Findings& findings) {
  if (const std::string why = why_direct_was_buffered(summary); !why.empty())
    findings.push_back({Id::direct_was_buffered, why + ".", doctor_line(files_read_directly(summary))});
}

void exact_unavailable(const Summary& summary, Findings& findings) {
  const FileSet group(summary, &FileSummary::has_inexact_mapping);
  if (summary.run.touch != abi::TouchMode::exact || group.files.empty()) return;
  const char* why =
      group.files[0]->evicted_to_count
          ? "it was evicted to count it, but then something else read it into the page cache, or the process "
            "was killed"
          : "there was no asynchronous userfaultfd, which needs Linux 6.7, and it could not be evicted "
            "instead, which needs a file on a disk that you could write and that no other process has mapped";
  findings.add(Id::exact_unavailable, "Touched bytes are an upper bound for {}: {}.", group.name(), why);
  findings.back().command = doctor_line(group);
}

// Empty if the range is too narrow to matter.
std::string touched_range(const Figures& figures) {
  const uint64_t least = figures.least_touched_bytes;
  const uint64_t most = figures.most_touched_bytes.value_or(figures.mapped_bytes);
  return most >= least + std::max(units::kMiB, least / 20)
             ? fmt::format("between {} and {}", bytes(least), bytes(most))
             : "";
}

void pages_not_counted(const Summary& summary, Findings& findings) {
  const FileSet group(summary, [](const FileSummary& file) {
    return file.lacks_last_count && file.touched_bytes.may_be_low() && file.loaded_bytes == 0;
  });
  const std::string range = touched_range(group.sum);
  // A server's pages are sampled when its load ends, so how it is stopped then does not matter.
  if (range.empty() || summary.run.touch == abi::TouchMode::off || summary.scope.is_under_load()) return;
  findings.add(
      Id::pages_not_counted, "The mapped pages of {} had no last count, so {} of it was touched. {}",
      group.name(), range,
      summary.coverage.unfinished_processes > 0
          ? "A process that is killed cannot count its pages, and Python's multiprocessing.Pool kills "
            "its workers unless it is closed and joined. Let them exit, or count from outside."
      : summary.run.is_by_ptrace
          ? "The file was opened with O_TRUNC while it was mapped, or the tracer could not read the page "
            "tables in /proc."
          : "The process could not read its page tables in /proc, or the shim had stood down.");
  if (!summary.run.is_by_ptrace) findings.back().command = run_line(summary, {"--via", "ptrace"});
}

void prefaulted(const Summary& summary, Findings& findings) {
  const FileSet group(summary, &FileSummary::prefault_hides_use);
  const std::string range = touched_range(group.sum);
  if (range.empty() || group.sum.prefaulted_bytes < units::kMiB) return;
  const bool was_exact = summary.run.touch == abi::TouchMode::exact;
  findings.add(Id::prefaulted,
               "{} of {} was prefaulted, after which its use cannot be seen: {} was touched. {}",
               bytes(group.sum.prefaulted_bytes), group.name(), range,
               was_exact ? "The prefault could not be undone, since the mapping has private copies of pages, "
                           "the program has threads, or the kernel is older than Linux 6.7."
                         : "--touch exact counts the real use.");
  if (!was_exact && !summary.run.is_by_ptrace)
    findings.back().command = run_line(summary, {"--touch", "exact"});
}

void touch_evicted(const Summary& summary, Findings& findings) {
  const FileSet group(summary, &FileSummary::evicted_to_count);
  if (group.files.empty()) return;
  findings.add(Id::touch_evicted,
               "To count exactly without an asynchronous userfaultfd, --touch exact evicted {} from the page "
               "cache and turned read-ahead off. Device bytes and major faults are those of a cold run.",
               group.name());
}

void cap_findings(const Summary& summary, Findings& findings) {
  const Resources& used = summary.used;
  if (!used.cap) return;
  const uint64_t cap = used.cap->cap_bytes;
  if (used.cap->kills > 0)
    findings.add(Id::out_of_memory,
                 "The kernel killed {}, since more than the cap of {} could not be reclaimed.",
                 units::count(used.cap->kills, "process"), bytes(cap));
  if (used.cap->was_killed_by_oomd) findings.add(Id::out_of_memory, "{}.", oomd_kill_in_words(cap));
  check_cap_held(cap, used.bytes_past_cap, findings);
  if (used.trace_bytes <= cap / 20) return;
  const bool has_records = summary.run.log == abi::LogMode::calls;
  findings.add(Id::trace_under_cap,
               "The trace of {} was written under the cap of {}, and its pages compete with the program's.{}",
               bytes(used.trace_bytes), bytes(cap), has_records ? " --log counts keeps it small." : "");
  if (has_records)
    findings.back().command = run_line(summary, {"--io", summary.run.policy.spelling(), "--log", "counts"});
}

void device_findings(const Summary& summary, Findings& findings) {
  const Resources& used = summary.used;
  if (used.usage) check_device_held(used.device, *used.usage, findings);
  if (used.device.is_given() && summary.may_have_stayed_cached()) {
    findings.add(Id::device_not_applied,
                 "The shim could not evict the files whose reads it did not see, so the run may not have "
                 "reached the device.");
    findings.back().command = ptrace_commands(summary);
    return;
  }
  const FileSet own(summary);
  if (!used.device.is_given() || own.sum.work() == 0) return;
  const FileSummary& busiest = *own.files[0];
  if (used.device.has_speed() && !used.uncounted_file.empty()) {
    findings.add(
        Id::device_not_applied,
        "--device does not apply to {}, since the kernel does not count what its file system fetches.",
        printable(used.uncounted_file));
  } else if (used.device_bytes == 0U) {
    findings.add(Id::device_not_applied,
                 "--device made no difference, since nothing came from a device: {} stayed in memory.",
                 printable(busiest.path));
  } else if (used.device.read_ahead_bytes && busiest.storage &&
             std::ranges::count(used.read_ahead_settings, busiest.storage->read_ahead_setting) == 0) {
    findings.add(
        Id::device_not_applied,
        "The read-ahead of {} was not changed. `run` changes it for the files that the command names, or "
        "else for the current folder; `compare` finds the files by itself.",
        printable(busiest.path));
  }
}

}  // namespace

std::string why_direct_was_buffered(const Summary& summary) {
  constexpr uint64_t kEnoughToTell = 512 * units::kKiB;
  const FileSet group = files_read_directly(summary);
  uint64_t least = 0;
  uint64_t cached = 0;
  for (const FileSummary* file : group.files) {
    least += least_from_device(*file);
    // What is cached is known only for the end of the run, and reads after a window may have put it there.
    if (!summary.scope.is_cut_by_hand && entered_the_cache(*file)) cached += least_from_device(*file);
  }
  // A kernel that keeps no count of a process's reads gives no unseen bytes, and 0 for the device.
  const uint64_t device = summary.used.device_bytes.value_or(UINT64_MAX);
  const bool missed_device = summary.coverage.unseen_bytes && device < least / 2;
  if (least < kEnoughToTell || (!missed_device && cached < least / 2)) return "";
  return fmt::format(
      "{} of {} was read with O_DIRECT, but {}. The file system used its cache all the same, as btrfs does "
      "for compressed files and ZFS did before 2.3, so this run says nothing of direct I/O",
      bytes(group.sum.direct_bytes + group.sum.loaded_direct_bytes), group.name(),
      missed_device ? "the device supplied only " + bytes(device) : "it ended up in the page cache");
}

std::string oomd_kill_in_words(uint64_t cap_bytes) {
  return fmt::format(
      "systemd-oomd killed the run, because waiting for pages under the cap of {} looks to it like a "
      "machine that is out of memory; raise --memory, or run as root, outside the users' sessions that it "
      "watches",
      bytes(cap_bytes));
}

void check_cap_held(uint64_t cap_bytes, uint64_t bytes_past_cap, Findings& findings) {
  if (bytes_past_cap <= std::max(cap_bytes / 10, 2 * units::kMiB)) return;
  findings.add(
      Id::cap_not_held,
      "The cap of {} did not hold: at least {} of the program's files was in the page cache without counting "
      "against it. That happens on tmpfs, and to files that another process maps or reads meanwhile.",
      bytes(cap_bytes), bytes(bytes_past_cap));
}

void check_device_held(const Device& device, const Usage& usage, Findings& findings) {
  if (!device.is_capped() || !outran_cap(device, usage)) return;
  findings.add(
      Id::device_not_applied,
      "The cap of {} did not hold: a run took {} from storage in {}. A cap is for each disk, and does not "
      "reach a network file system. Put the files on one local disk.",
      device.label(), bytes(usage.device_bytes), units::seconds(usage.wall_seconds));
}

void find_failed_assumptions(const Summary& summary, Findings& findings) {
  for (const auto find : {file_changed, direct_was_buffered, exact_unavailable, pages_not_counted, prefaulted,
                          touch_evicted, cap_findings, device_findings})
    find(summary, findings);
}

}  // namespace readshim
