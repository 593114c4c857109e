// Findings about what was not seen or not applied.
#include <fmt/format.h>

#include <algorithm>

#include "analyzer/advice/effect.h"
#include "analyzer/advice/findings.h"
#include "analyzer/advice/preread_use.h"
#include "analyzer/advice/rule_limits.h"
#include "analyzer/base/text.h"
#include "analyzer/base/units.h"
#include "analyzer/trace/names.h"

namespace readshim {
namespace {

using Findings = std::vector<Finding>;
using enum Severity;

constexpr size_t kMostListed = 5;

std::string listed(const std::vector<std::string>& items) {
  std::vector<std::string> shown;
  for (size_t i = 0; i < std::min(items.size(), kMostListed); ++i) shown.push_back(shorten(items[i], 400));
  return join(shown, "; ") +
         (items.size() > shown.size() ? fmt::format("; and {} more", items.size() - shown.size()) : "");
}

// The finding's id, and the cause.
std::pair<std::string, std::string> why_untraced(const UntracedProgram& untraced) {
  switch (untraced.program.kind) {
    case ProgramKind::static_program:
      return {"static-program", "a statically linked program cannot load the library"};
    case ProgramKind::go:
      return {"go-program", "Go makes its system calls itself, not through libc"};
    case ProgramKind::other_machine:
      return {"32-bit-program", "a 32-bit program cannot load the 64-bit library"};
    case ProgramKind::privileged:
      return {"setuid-program",
              "the loader ignores LD_PRELOAD for a setuid or setgid program, or one with capabilities"};
    case ProgramKind::ordinary:
      break;
  }
  const char* id = "untraced-program";
  switch (untraced.obstacle) {
    case abi::Obstacle::environment_cleared:
      return {id, "it was started without the library's environment variables"};
    case abi::Obstacle::folder_denied:
      return {id,
              "it was started with no right to write to the trace folder; if the command changes user, as "
              "runuser and su do, leave that to --user"};
    case abi::Obstacle::folder_missing:
      return {id, "the trace folder did not exist where it was started, as in a chroot"};
    case abi::Obstacle::library_unreadable:
      return {id,
              "libreadshim.so could not be read where it was started; if the command changes user, as "
              "runuser and su do, leave that to --user"};
    case abi::Obstacle::filtered:
      return {
          id,
          "its parent had installed a seccomp filter that would have killed it for one of the shim's calls"};
    case abi::Obstacle::none:
      break;
  }
  return {id, "it left no trace file, and the trace does not show why"};
}

bool is_seen_from_outside(std::string_view id) { return id == "static-program" || id == "go-program"; }

void add_untraced(const Summary& summary, bool helpers, Findings& findings) {
  std::map<std::pair<std::string, std::string>, std::vector<std::string>> paths_by_cause;
  for (const UntracedProgram& untraced : summary.untraced) {
    if (untraced.is_small_helper == helpers)
      paths_by_cause[why_untraced(untraced)].push_back(printable(untraced.program.path));
  }
  for (const auto& [cause, paths] : paths_by_cause) {
    findings.push_back(
        {cause.first, helpers ? info : warning,
         fmt::format("{} was not traced: {}. {}", listed(paths), cause.second,
                     helpers ? "By the kernel's count it read next to nothing; what it mapped is unknown."
                             : "Its reads are unknown, not zero."),
         is_seen_from_outside(cause.first) && !helpers ? ptrace_commands(summary) : ""});
  }
}

void untraced_programs(const Summary& summary, Findings& findings) { add_untraced(summary, false, findings); }

std::string name_of(const Image& image) {
  return fmt::format(
      "{} (process {})",
      image.command.empty() ? "a program" : printable(std::string(abi::base_name(image.command[0]))),
      image.header.pid);
}

// Each process that installed a filter under which the shim could not go on, with the call that it refuses.
void stood_down_for_filters(const Summary& summary, Findings& findings) {
  std::map<std::string, std::vector<std::string>> processes_by_call;
  for (const Image& image : summary.trace ? std::span(summary.trace->images) : std::span<const Image>()) {
    if ((image.header.gaps & abi::kGapSeccomp) != 0)
      processes_by_call[image.forbidden.empty() ? "" : image.forbidden[0].tail].push_back(name_of(image));
  }
  for (const auto& [call, processes] : processes_by_call) {
    findings.push_back(
        {"seccomp", warning,
         fmt::format(
             "{} installed a seccomp filter{}. The shim stood down so as not to trip it, and the rest of "
             "that process was not traced or rewritten.",
             listed(processes),
             call.empty() ? "" : " that can refuse " + printable(call) + ", which the shim needs"),
         ptrace_commands(summary)});
  }
}

std::string whose_unseen_bytes(const Summary& summary) {
  std::vector<std::string> suspects;
  if ((summary.gaps & abi::kGapSeccomp) != 0)
    suspects.emplace_back("a process after it installed a seccomp filter");
  if (summary.has_untraced_program()) suspects.emplace_back("the program that was not traced");
  if (!suspects.empty()) return "They are most likely those of " + join(suspects, ", or of ");
  const bool is_explained =
      summary.lost_calls + summary.lost_children + summary.unfinished_processes > 0 ||
      !summary.problems.empty() ||
      (summary.gaps & (abi::kGapStdio | abi::kGapSharedClone | abi::kGapTraceFull)) != 0;
  return is_explained ? "They are most likely those that the trace says it missed"
                      : "They were made without libc's entry points, as inline system calls are";
}

void unseen_bytes(const Summary& summary, Findings& findings) {
  const uint64_t unseen = summary.unseen_bytes.value_or(0);
  const double share = units::ratio(unseen, unseen + summary.all_read_bytes);
  if (!summary.has_material_unseen_bytes()) return;
  findings.push_back(
      {"unseen-bytes", warning,
       fmt::format("The kernel counted {} of reads that the shim did not see, {} of all. {}, and no policy "
                   "can change them.",
                   units::bytes(unseen), units::percent(share), whose_unseen_bytes(summary)),
       !summary.has_untraced_program() ? ptrace_commands(summary) : ""});
}

void flagged_gaps(const Summary& summary, Findings& findings) {
  const auto add = [&](abi::Gap gap, Finding finding) {
    if ((summary.gaps & gap) != 0) findings.push_back(std::move(finding));
  };
  add(abi::kGapPositionMoved,
      {"unsafe-position", error,
       "This run is unsafe: a call that the shim did not see moved a file position that the "
       "shim was holding, so the program "
       "may have read the wrong bytes. Take libc-only out of the policy."});
  add(abi::kGapIoUring,
      {"io-uring", warning,
       "The program uses io_uring. Reads through it are not traced, and the kernel does not count "
       "them as unseen bytes either; only device bytes show them.",
       ptrace_commands(summary)});
  add(abi::kGapAio,
      {"linux-aio", warning,
       "The program uses Linux AIO (io_submit). Reads through it are not traced, and the kernel does "
       "not count them as unseen bytes either; only device bytes show them.",
       ptrace_commands(summary)});
  add(abi::kGapPolledRing, {"polled-ring", warning,
                            "The program has an io_uring that a kernel thread polls (SQPOLL). Reads through "
                            "it need no system call, so "
                            "they are not traced; only device bytes show them."});
  add(abi::kGapAssumedResults, {"assumed-results", info,
                                "The results of some reads through io_uring or AIO were not seen. They are "
                                "counted as returning all that "
                                "was asked for, up to the end of the file."});
  add(abi::kGapForeignCalls,
      {"32-bit-program", warning,
       "A process made 32-bit system calls, which are not traced. Its reads are unknown, not zero."});
  add(abi::kGapStdio,
      {"stdio-unseen", warning,
       "Reads inside stdio (fread, fgets and the like) were not traced: this C library's tables "
       "could not be patched."});
  add(abi::kGapSharedClone,
      {"raw-clone", warning,
       "A process used clone or unshare to share memory or descriptors in a way that the shim "
       "cannot follow. The rest of that process was not traced or rewritten."});
  add(abi::kGapNoUnwinder,
      {"no-libunwind", warning,
       "No call sites were recorded: that needs glibc 2.35 and libunwind.so.8. Install libunwind8."});
}

void likely_io_uring(const Summary& summary, Findings& findings) {
  const FileSummary* idle = summary.idle_file_beside_liburing();
  if (idle == nullptr || (summary.gaps & (abi::kGapIoUring | abi::kGapAio)) != 0) return;
  findings.push_back(
      {"io-uring", warning,
       fmt::format("The program has liburing loaded, and opened {} with no read that the shim saw. Reads "
                   "through io_uring are not traced.",
                   printable(idle->path)),
       ptrace_commands(summary)});
}

void incomplete_trace(const Summary& summary, Findings& findings) {
  std::vector<std::string> causes = summary.problems;
  const uint64_t tallied = summary.dropped_calls - summary.lost_calls;
  if (tallied > 0) {
    causes.push_back(fmt::format(
        "{} are in the totals but have no record, because {}", units::count(tallied, "call"),
        (summary.gaps & abi::kGapTraceFull) != 0 ? "the trace could not grow" : "--max-trace was reached"));
  } else if ((summary.gaps & abi::kGapTraceFull) != 0) {
    causes.emplace_back("the trace could not grow");
  }
  if ((summary.gaps & abi::kGapUnnamedFiles) != 0)
    causes.emplace_back(
        "--max-trace left no room to tell more files apart, so the rest count as (unknown file)");
  if (summary.lost_calls > 0)
    causes.push_back(units::count(summary.lost_calls, "call") + " could not even be added to the totals");
  if (summary.lost_children > 0)
    causes.push_back(units::count(summary.lost_children, "forked process") + " could not write a trace");
  if (summary.unfinished_processes > 0) {
    causes.push_back(
        units::count(summary.unfinished_processes, "process") +
        " did not exit normally or had not yet (every finished call is here, but no last count of pages)");
  }
  if (causes.empty()) return;
  findings.push_back({"incomplete-trace", warning,
                      fmt::format("The trace is incomplete: {}.", listed(causes)),
                      tallied > 0 ? command_line(summary, "run", {"--log", "counts"}) : ""});
}

// Why the policy did not serve more, and one that would.
using Shortfall = std::pair<std::string, std::optional<Policy>>;

Shortfall blame(abi::Reason reason, const Summary& summary, const Figures& taken, const char* verb) {
  const Remedy remedy = remedy_for(summary, reason);
  return {fmt::format("{} {} because {}{}{}", units::count(taken.fallbacks.at(reason), "read"), verb,
                      words_for(reason).meaning, remedy.text.empty() ? "" : "; ", remedy.text),
          remedy.policy};
}

std::optional<Shortfall> find_shortfall(const Summary& summary, const Figures& taken) {
  const auto reason = main_fallback(taken);
  if (units::ratio(taken.rewritten_bytes, taken.read_bytes) >= 0.9) {
    // A read can be served and still lose an option, such as chunk.
    if (!reason || reason == abi::Reason::end_of_file ||
        bytes_lost_to(*reason, taken) <= taken.read_bytes / 2)
      return std::nullopt;
    return blame(*reason, summary, taken, "did without one of its options");
  }
  const uint64_t lost = bytes_lost_to_fallbacks(taken);
  if (const MissedByName missed = missed_by_name(summary); missed.bytes > lost)
    return Shortfall{"That is because " + missed.cause + "; add a rule for that name", missed.instead};
  if (!reason) return std::nullopt;
  if (lost < (taken.read_bytes - taken.rewritten_bytes) / 2)
    return Shortfall{"The trace gives no reason for most of the rest", std::nullopt};
  return blame(*reason, summary, taken, "fell back");
}

void fallbacks(const Summary& summary, Findings& findings) {
  const Figures taken =
      FileGroup(summary, [](const FileSummary& file) { return abi::serves_reads(file.strategy); }).sum;
  if (const uint64_t mapped = mapping_work(summary);
      taken.read_bytes < mapped / 50 && (taken.read_bytes > 0 || taken.mapped_bytes > 0) &&
      taken.rewritten_bytes + summary.totals.loaded_bytes + summary.totals.advice_applied == 0) {
    findings.push_back({"fallbacks", warning,
                        "The policy served nothing. It changes read calls, and the program maps its files "
                        "itself; try preread, or native with advice."});
    return;
  }
  const auto shortfall = taken.read_bytes > 0 ? find_shortfall(summary, taken) : std::nullopt;
  if (!shortfall) return;
  const auto& [why, remedy] = *shortfall;
  findings.push_back({"fallbacks", warning,
                      fmt::format("The policy served {} of the bytes of its files. {}.",
                                  units::percent(units::ratio(taken.rewritten_bytes, taken.read_bytes)), why),
                      remedy ? command_line(summary, "compare", {"--io", remedy->text()}) : ""});
}

void mappings_left_alone(const Summary& summary, Findings& findings) {
  const Figures offered = preread_files(summary).sum;
  const auto reason = main_fallback(offered);
  if (!reason || kept_share(offered) >= 0.9) return;
  const Remedy remedy = remedy_for(summary, *reason);
  findings.push_back(
      {"fallbacks", warning,
       fmt::format("preread served {} of the bytes mapped from its files. {} fell back because {}{}{}.",
                   units::percent(kept_share(offered)),
                   units::count(offered.fallbacks.at(*reason), "mapping"), words_for(*reason).meaning,
                   remedy.text.empty() ? "" : "; ", remedy.text),
       remedy.policy ? command_line(summary, "compare", {"--io", remedy.policy->text()}) : ""});
}

void other_caveats(const Summary& summary, Findings& findings) {
  for (const std::string& glob : summary.unmatched_globs) {
    findings.push_back(
        {"glob-matched-nothing", warning,
         fmt::format(
             "The glob '{}' matched no file. One without a '/' matches a file's base name, or the one "
             "that it was opened by; any other matches the whole path, with symbolic links resolved.",
             shorten(printable(glob), 400))});
  }
  if (!summary.changed_modules.empty()) {
    std::vector<std::string> paths(summary.changed_modules.size());
    std::ranges::transform(summary.changed_modules, paths.begin(), printable);
    findings.push_back(
        {"binary-changed", warning,
         fmt::format("{} has changed or gone since the trace (its build id differs), so its frames are "
                     "shown as offsets.",
                     listed(paths)),
         command_line(summary, "run", {"--stacks"})});
  }
  if (summary.touch == abi::TouchMode::exact && std::ranges::any_of(summary.files, [](auto& file) {
        return file.mapped_bytes > 0 && !file.has_inexact_mapping;
      })) {
    findings.push_back(
        {"timings-inflated", info,
         "--touch exact takes a fault for every page touched, so this run's timings are inflated and "
         "its throughput is too low. Use it to count, and compare to time.",
         command_line(summary, "compare", {})});
  }
  if (summary.is_by_ptrace()) {
    findings.push_back(
        {"timings-inflated", info,
         "ptrace stops the program at each call, so its time is inflated, and latency and throughput are "
         "unknown. "
         "The counts hold, and a replay can time the reads.",
         summary.totals.read_bytes >= units::kMiB ? command_line(summary, "compare", {}) : ""});
  }
  if (summary.timeless_reads > 0) {
    findings.push_back(
        {summary.is_cut_by_hand ? "not-cut-to-window" : "not-cut-to-load", warning,
         fmt::format("{} have no record, and so no time. The figures include them, although some may "
                     "have come before or after the {}. Leave --log at calls, or raise --max-trace.",
                     units::count(summary.timeless_reads, "read"),
                     summary.is_cut_by_hand ? "window" : "load")});
  }
  if (summary.log == abi::LogMode::off) {
    findings.push_back({"log-off", info, "Reads were not traced, because of --log off."});
  }
}

}  // namespace

void find_gaps(const Summary& summary, Findings& findings) {
  for (const auto find :
       {untraced_programs, stood_down_for_filters, flagged_gaps, likely_io_uring, unseen_bytes,
        incomplete_trace, fallbacks, mappings_left_alone, other_caveats, find_broken_promises}) {
    find(summary, findings);
  }
}

void find_small_helpers(const Summary& summary, Findings& findings) { add_untraced(summary, true, findings); }

}  // namespace readshim
