// Findings about what was not seen or not applied.
#include "analyzer/advice/effect.h"
#include "analyzer/advice/findings.h"
#include "analyzer/advice/preread_use.h"
#include "analyzer/advice/rule_limits.h"
#include "analyzer/base/text.h"
#include "analyzer/trace/names.h"

namespace readshim {
namespace {

using namespace units;
using Id = FindingId;

std::string listed(const std::vector<std::string>& items) {
  const auto shown = std::span(items).first(std::min<size_t>(items.size(), 5));
  return join(map_to(shown, [](const std::string& item) { return shorten(item, 400); }), "; ") +
         (items.size() > shown.size() ? fmt::format("; and {} more", items.size() - shown.size()) : "");
}

// The finding's id, and the cause.
std::pair<Id, std::string> why_untraced(const UntracedProgram& untraced) {
  if (is_container_client(untraced.program.path))
    return {
        Id::container_client,
        "it is a client, and what it starts runs in a container. Run readshim in there, from its portable "
        "archive, or attach to the container's process from the host"};
  switch (untraced.program.kind) {
    case ProgramKind::static_program:
      return {Id::static_program, "a statically linked program cannot load the library"};
    case ProgramKind::go:
      return {Id::go_program, "Go makes its system calls itself, not through libc"};
    case ProgramKind::other_machine:
      return {Id::program_of_32_bits, "a 32-bit program cannot load the 64-bit library"};
    case ProgramKind::privileged:
      return {Id::setuid_program,
              "the loader ignores LD_PRELOAD for a setuid or setgid program, or one with capabilities"};
    case ProgramKind::ordinary:
      break;
  }
  const Id id = Id::untraced_program;
  switch (untraced.obstacle) {
    case abi::Obstacle::environment_cleared:
      return {id, "it was started without the library's environment variables"};
    case abi::Obstacle::folder_denied:
      return {id,
              "it was started with no right to write to the trace folder. After a change of user, it needs "
              "readshim to run as root, and a TMPDIR that this user can reach"};
    case abi::Obstacle::folder_missing:
      return {id, "the trace folder did not exist where it was started, as in a chroot"};
    case abi::Obstacle::library_unreadable:
      return {id,
              "libreadshim.so could not be read where it was started. Install readshim where every user can "
              "read it, and under any root folder that the command changes to"};
    case abi::Obstacle::filtered:
      return {
          id,
          "its parent had installed a seccomp filter that would have killed it for one of the shim's calls"};
    case abi::Obstacle::none:
      break;
  }
  return {id,
          "it left no trace file. The trace does not show why, but one cause is a C library other than glibc "
          "and musl"};
}

void add_untraced(const Summary& summary, bool helpers, Findings& findings) {
  std::map<std::pair<Id, std::string>, std::vector<UntracedProgram>> by_cause;
  for (const UntracedProgram& untraced : summary.coverage.untraced) {
    if (untraced.is_small_helper == helpers) by_cause[why_untraced(untraced)].push_back(untraced);
  }
  for (const auto& [cause, programs] : by_cause) {
    const auto paths =
        map_to(programs, [](const UntracedProgram& one) { return printable(one.program.path); });
    findings.add(cause.first, "{} was not traced: {}. {}", listed(paths), cause.second,
                 helpers ? "By the kernel's count it read next to nothing; what it mapped is unknown."
                         : "Its reads are unknown, not zero.");
    findings.back().is_minor = helpers;
    if (programs[0].is_seen_by_ptrace() && !helpers && cause.first != Id::container_client)
      findings.back().command = ptrace_commands(summary);
  }
}

void add_container_client(const Summary& summary, Findings& findings) {
  const ContainerWay& way = summary.run.container;
  findings.add(Id::container_client,
               "Only {} itself was traced, and not the program in the container, whose reads are unknown. {}",
               printable(way.client), printable(way.advice));
  findings.back().command = container_line(summary);
}

std::span<const Image> images_of(const Summary& summary) {
  return summary.trace ? std::span(summary.trace->images) : std::span<const Image>();
}

std::string name_process(const Image& image) {
  return fmt::format("{} (process {})",
                     image.command.empty() ? "a program" : printable(abi::base_name(image.command[0])),
                     image.header.pid);
}

// Each process that installed a filter under which the shim could not go on, with the call that it refuses.
void stood_down_for_filters(const Summary& summary, Findings& findings) {
  std::map<std::string, std::vector<std::string>> processes_by_call;
  for (const Image& image : images_of(summary)) {
    if ((image.header.gaps & abi::kGapSeccomp) == 0) continue;
    processes_by_call[image.forbidden.empty() ? "" : image.forbidden[0].tail].push_back(name_process(image));
  }
  for (const auto& [call, processes] : processes_by_call) {
    findings.add(Id::seccomp,
                 "{} installed a seccomp filter{}. The shim stood down so as not to trip it, and the rest of "
                 "that process was not traced or rewritten.",
                 listed(processes),
                 call.empty() ? "" : " that can refuse " + printable(call) + ", which the shim needs");
    findings.back().command = ptrace_commands(summary);
  }
}

void hidden_processes(const Summary& summary, Findings& findings) {
  std::vector<std::string> processes;
  for (const Image& image : images_of(summary)) {
    if ((image.header.gaps & abi::kGapHidden) != 0) processes.push_back(name_process(image));
  }
  if (processes.empty()) return;
  findings.add(
      Id::hidden_process,
      "The tracer was not allowed to look into {}. The kernel hides a process that is not dumpable or "
      "belongs to another user. Its reads are unknown, not zero. Trace it as root, with "
      "CAP_SYS_PTRACE.",
      listed(processes));
}

void missed_from_outside(const Summary& summary, Findings& findings) {
  if (!summary.run.attachment) return;
  const Attachment& attached = *summary.run.attachment;
  const std::string standby =
      fmt::format("start it with LD_PRELOAD set to libreadshim.so and {}=1", abi::kEnvStandby);
  if (attached.reads_by.empty()) {
    findings.add(
        Id::reads_unknown,
        "Its reads were not seen, and are unknown. The kernel counted {} through read calls, on files, pipes "
        "and sockets together. "
        "To see each read takes tracepoints, and {}. Attach as root, with CAP_PERFMON and "
        "CAP_SYS_ADMIN, or {}.",
        Amount(summary.coverage.unseen_bytes).in_words(units::bytes), excerpt(attached.no_tracepoints),
        standby);
    findings.back().is_minor = summary.coverage.unseen_bytes == 0U;
    if (attached.no_tracepoints == "they need root")
      findings.back().command = "sudo " + attach_line(summary, {});
  }
  if (attached.lost_events > 0)
    findings.add(Id::lost_events,
                 "{} came faster than they could be taken, and were lost. A call has two, so the counts are "
                 "lower bounds. To see every call, {}.",
                 count(attached.lost_events, "tracepoint event"), standby);
  if (attached.unnamed_reads + attached.doubtful_reads == 0) return;
  std::string reads;
  if (attached.unnamed_reads > 0)
    reads += fmt::format(" Of files there were {} with {}, under (unknown file).",
                         count(attached.unnamed_reads, "read"), units::bytes(attached.unnamed_bytes));
  if (attached.doubtful_reads > 0)
    reads += fmt::format(" What was most likely of sockets or pipes is left out: {} with {}.",
                         count(attached.doubtful_reads, "read"), units::bytes(attached.doubtful_bytes));
  findings.add(Id::unnamed_descriptors,
               "Some descriptors were closed before they could be named.{} To name every file, {}.", reads,
               standby);
  findings.back().is_minor = attached.unnamed_bytes + attached.doubtful_bytes <
                                 std::max(summary.coverage.seen_bytes / 100, 256 * kKiB) &&
                             attached.unnamed_bytes <= summary.coverage.seen_bytes / 2;
}

std::string whose_unseen_bytes(const Coverage& seen) {
  std::vector<std::string> suspects;
  if (seen.has(abi::kGapHidden)) suspects.emplace_back("a process that was hidden from the tracer");
  if (seen.has(abi::kGapSeccomp)) suspects.emplace_back("a process after it installed a seccomp filter");
  if (seen.has_untraced_program()) suspects.emplace_back("the program that was not traced");
  if (!suspects.empty()) return "They are most likely those of " + join(suspects, ", or of ");
  const bool is_explained = seen.lost_calls + seen.lost_children + seen.unfinished_processes > 0 ||
                            !seen.problems.empty() ||
                            seen.has(abi::kGapStdio | abi::kGapSharedClone | abi::kGapTraceFull);
  return is_explained ? "They are most likely those that the trace says it missed"
                      : "They were made without libc's entry points, as inline system calls are";
}

void unseen_bytes(const Summary& summary, Findings& findings) {
  const Coverage& seen = summary.coverage;
  const uint64_t unseen = seen.material_unseen_bytes();
  if (unseen == 0 || seen.has(abi::kGapReads) || seen.lost_events > 0) return;
  if (summary.run.attachment) {
    findings.add(
        Id::unseen_bytes,
        "The kernel counted {} of reads that were not seen, {} of all. They may be those of a program that "
        "is not on standby or had only just started, or of one that makes its system calls inline.",
        units::bytes(unseen), percent(ratio(unseen, unseen + seen.seen_bytes)));
    return;
  }
  findings.add(Id::unseen_bytes,
               "The kernel counted {} of reads that the shim did not see, {} of all. {}, and no policy can "
               "change them.",
               units::bytes(unseen), percent(ratio(unseen, unseen + seen.seen_bytes)),
               whose_unseen_bytes(seen));
  if (!seen.has_untraced_program()) findings.back().command = ptrace_commands(summary);
}

void flagged_gaps(const Summary& summary, Findings& findings) {
  const auto add = [&](abi::Gap gap, Id id, const char* message, const std::string& command = "") {
    if (summary.coverage.has(gap)) findings.push_back({id, message, command});
  };
  const std::string by_ptrace = ptrace_commands(summary);
  add(abi::kGapPositionMoved, Id::unsafe_position,
      "This run is unsafe: a call that the shim did not see moved a file position that the shim was holding, "
      "so the program may have read the wrong bytes. Take libc-only out of the policy.");
  add(abi::kGapIoUring, Id::io_uring,
      "The program uses io_uring. Reads through it are not traced, and the kernel does not count them as "
      "unseen bytes either; only device bytes show them.",
      by_ptrace);
  add(abi::kGapAio, Id::linux_aio,
      "The program uses Linux AIO (io_submit). Reads through it are not traced, and the kernel does not "
      "count them as unseen bytes either; only device bytes show them.",
      by_ptrace);
  add(abi::kGapPolledRing, Id::polled_ring,
      "The program has an io_uring that a kernel thread polls (SQPOLL). Reads through it need no system "
      "call, so they are not traced; only device bytes show them.");
  add(abi::kGapAssumedResults, Id::assumed_results,
      "The results of some reads through io_uring or AIO were not seen. They are counted as returning all "
      "that was asked for, up to the end of the file.");
  add(abi::kGapForeignCalls, Id::program_of_32_bits,
      "A process made 32-bit system calls, which are not traced. Its reads are unknown, not zero.");
  add(abi::kGapStdio, Id::stdio_unseen,
      "Reads inside stdio (fread, fgets and the like) were not traced: this C library's streams are not laid "
      "out "
      "as the shim expects.");
  add(abi::kGapSharedClone, Id::raw_clone,
      "A process used clone or unshare to share memory or descriptors in a way that the shim cannot follow. "
      "The rest of that process was not traced or rewritten.");
  add(abi::kGapNoUnwinder, Id::no_libunwind,
      "No call sites were recorded. They need the program to run on glibc 2.35 or later, and so not on musl. "
      "If it does, install libunwind8.");
  if (summary.coverage.idle_file.empty() || summary.coverage.has(abi::kGapIoUring | abi::kGapAio)) return;
  findings.add(Id::io_uring,
               "The program has liburing loaded, and opened {} with no read that the shim saw. Reads through "
               "io_uring are not traced.",
               printable(summary.coverage.idle_file));
  findings.back().command = by_ptrace;
}

void incomplete_trace(const Summary& summary, Findings& findings) {
  const Coverage& seen = summary.coverage;
  std::vector<std::string> causes = seen.problems;
  const auto add = [&](uint64_t number, const char* noun, const std::string& what) {
    if (number > 0) causes.push_back(count(number, noun) + " " + what);
  };
  const uint64_t tallied = seen.dropped_calls - seen.lost_calls;
  const std::string why =
      seen.has(abi::kGapTraceFull) ? "the trace could not grow" : "--max-trace was reached";
  add(tallied, "call", "are in the totals but have no record, because " + why);
  if (tallied == 0 && seen.has(abi::kGapTraceFull)) causes.push_back(why);
  if (seen.has(abi::kGapUnnamedFiles))
    causes.emplace_back(
        "--max-trace left no room to tell more files apart, so the rest count as (unknown file)");
  add(seen.lost_calls, "call", "could not even be added to the totals");
  add(seen.lost_children, "forked process", "could not write a trace");
  add(seen.unfinished_processes, "process",
      "did not exit normally or had not yet (every finished call is here, but no last count of pages)");
  if (causes.empty()) return;
  findings.add(Id::incomplete_trace, "The trace is incomplete: {}.", listed(causes));
  if (tallied > 0) findings.back().command = run_line(summary, {"--log", "counts"});
}

// `served` says how much the policy did, and `cause` why it did no more.
void add_fallbacks(const Summary& summary, const std::string& served, const Remedy& cause,
                   Findings& findings) {
  findings.push_back({Id::fallbacks, fmt::format("{}. {}.", served, cause.text),
                      cause.policy ? compare_line(summary, {"--io", cause.policy->text()}) : "",
                      cause.policy});
}

Remedy blame(abi::Reason reason, const Summary& summary, const Figures& taken, const char* noun,
             const char* verb) {
  const Remedy remedy = remedy_for(summary, reason);
  return {fmt::format("{} {} because {}{}{}", count(taken.fallbacks.at(reason), noun), verb,
                      words_for(reason).meaning, remedy.text.empty() ? "" : "; ", remedy.text),
          remedy.policy};
}

std::optional<Remedy> find_shortfall(const Summary& summary, const Figures& taken) {
  const auto reason = taken.main_fallback();
  if (ratio(taken.rewritten_bytes, taken.read_bytes) >= 0.9) {
    // A read can be served and still lose an option, such as chunk.
    if (!reason || reason == abi::Reason::end_of_file || taken.bytes_lost_to(*reason) <= taken.read_bytes / 2)
      return std::nullopt;
    return blame(*reason, summary, taken, "read", "did without one of its options");
  }
  const uint64_t lost = taken.bytes_lost_to_fallbacks();
  if (const MissedByName missed = missed_by_name(summary); missed.bytes > lost)
    return Remedy{"That is because " + missed.cause + "; add a rule for that name", missed.instead};
  if (!reason) return std::nullopt;
  if (lost < (taken.read_bytes - taken.rewritten_bytes) / 2)
    return Remedy{"The trace gives no reason for most of the rest", std::nullopt};
  return blame(*reason, summary, taken, "read", "fell back");
}

void reads_left_alone(const Summary& summary, Findings& findings) {
  const Figures taken =
      FileSet(summary, [](const FileSummary& file) { return abi::serves_reads(file.strategy); }).sum;
  if (taken.read_bytes < summary.mapping_work() / 50 && taken.read_bytes + taken.mapped_bytes > 0 &&
      taken.rewritten_bytes + summary.totals.loaded_bytes + summary.totals.advice_applied +
              summary.totals.dropped_prefetch_calls ==
          0) {
    findings.add(Id::fallbacks,
                 "The policy served nothing. It changes read calls, and the program maps its files itself; "
                 "try preread, or native with advice.");
  } else if (const auto cause = taken.read_bytes > 0 ? find_shortfall(summary, taken) : std::nullopt) {
    const std::string share = percent(ratio(taken.rewritten_bytes, taken.read_bytes));
    add_fallbacks(summary, "The policy served " + share + " of the bytes of its files", *cause, findings);
  }
}

void mappings_left_alone(const Summary& summary, Findings& findings) {
  const Figures offered = preread_files(summary).sum;
  const auto reason = offered.main_fallback();
  if (!reason || kept_share(offered) >= 0.9) return;
  add_fallbacks(summary,
                "preread served " + percent(kept_share(offered)) + " of the bytes mapped from its files",
                blame(*reason, summary, offered, "mapping", "fell back"), findings);
}

void other_caveats(const Summary& summary, Findings& findings) {
  for (const std::string& glob : summary.scope.unmatched_globs) {
    findings.add(Id::glob_matched_nothing,
                 "The glob '{}' matched no file. One without a '/' matches a file's base name, or the one "
                 "that it was opened by; any other matches the whole path, with symbolic links resolved.",
                 excerpt(glob, 400));
  }
  if (!summary.changed_modules.empty()) {
    findings.add(
        Id::binary_changed,
        "{} has changed or gone since the trace (its build id differs), so its frames are shown as offsets.",
        listed(map_to(summary.changed_modules, printable)));
    findings.back().command = run_line(summary, {"--stacks"});
  }
  const auto was_counted_exactly = [](auto& file) {
    return file.mapped_bytes > 0 && !file.has_inexact_mapping;
  };
  if (summary.run.touch == abi::TouchMode::exact && std::ranges::any_of(summary.files, was_counted_exactly)) {
    findings.add(Id::timings_inflated,
                 "--touch exact takes a fault for every page touched, so this run's timings are inflated and "
                 "its throughput is too low. Use it to count, and compare to time.");
    findings.back().command = compare_line(summary, {});
  }
  if (summary.run.is_by_ptrace) {
    findings.add(Id::timings_inflated,
                 "ptrace stops the program at each call, so its time is inflated, and latency and throughput "
                 "are unknown. The counts hold, and a replay can time the reads.");
    if (summary.totals.read_bytes >= units::kMiB) findings.back().command = compare_line(summary, {});
  }
  if (const bool by_hand = summary.scope.is_cut_by_hand; summary.coverage.timeless_reads > 0) {
    findings.add(by_hand ? Id::not_cut_to_window : Id::not_cut_to_load,
                 "{} have no record, and so no time. The figures include them, although some may have come "
                 "before or after the {}. Leave --log at calls, or raise --max-trace.",
                 count(summary.coverage.timeless_reads, "read"), by_hand ? "window" : "load");
  }
  if (summary.run.log == abi::LogMode::off)
    findings.add(Id::log_off, "Reads were not traced, because of --log off.");
}

}  // namespace

void find_gaps(const Summary& summary, Findings& findings) {
  // What the client did is of no interest, and nor is what the trace lacks of that.
  if (!summary.run.container.client.empty() && !summary.run.is_by_ptrace)
    return add_container_client(summary, findings);
  add_untraced(summary, false, findings);
  for (const auto find :
       {stood_down_for_filters, hidden_processes, missed_from_outside, flagged_gaps, unseen_bytes,
        incomplete_trace, reads_left_alone, mappings_left_alone, other_caveats})
    find(summary, findings);
}

void find_small_helpers(const Summary& summary, Findings& findings) {
  if (summary.run.container.client.empty()) add_untraced(summary, true, findings);
}

}  // namespace readshim
