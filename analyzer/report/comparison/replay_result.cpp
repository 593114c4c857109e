// The result of `replay`: that of its comparison, with what was replayed and what was left out.
#include "analyzer/advice/findings.h"
#include "analyzer/replay/manner.h"
#include "analyzer/report/comparison/result.h"

namespace readshim {
namespace {

std::string prediction_in_words(const Replay& replay) {
  const std::string start = "These speed-ups are of the reads alone.";
  if (const std::string why = replay.why_no_prediction(); !why.empty())
    return start + " None is predicted for the whole program, because " + why + ".";
  const Arm* winner = replay.comparison.winner();
  const auto predicted = winner != nullptr ? replay.predicted_speedup(*winner) : std::nullopt;
  return fmt::format(
      "{} The traced {} took {} in all.{} A figure for the whole program is an estimate: a replay leaves out "
      "the program's own use of the processor's caches.",
      start, replay.summary.scope.window ? "window" : "run", units::seconds(replay.summary.wall_seconds),
      predicted ? fmt::format(" With {}, that would be about {:.2f}x as fast.", winner->label(), *predicted)
                : "");
}

bool reads_touches(const Arm& arm) { return arm.kind == ArmPlan::Kind::port && arm.io != kZeroCopy; }

// What the arms stand for, where that is less than their names promise.
std::string limits_in_words(const Replay& replay) {
  const Survey& survey = replay.survey;
  const auto sets_depth = [](const Arm& arm) { return arm.io.starts_with(kDepthIs); };
  const bool has_depth_arm = std::ranges::any_of(replay.comparison.arms, sets_depth);
  std::vector<std::string> parts;
  if (survey.has_touches())
    parts.push_back(fmt::format(
        "The arm pread fetches the touched pages once, in {} of {} on average. A program that uses a page "
        "again would have to read it again, or keep a copy.",
        units::count(survey.touch_reads, "read"),
        units::bytes(units::ratio(survey.touched_bytes, survey.touch_reads))));
  if (has_depth_arm)
    parts.emplace_back(
        "An arm with a depth is the most that a port could gain at that depth, since a replay knows each "
        "read "
        "beforehand and a program may not.");
  if (!replay.has_ring && (has_depth_arm || survey.depth > 0))
    parts.emplace_back(
        "io_uring cannot be used here, so threads keep the reads in flight, at a higher cost for each.");
  if (replay.warms_mappings())
    parts.push_back(
        fmt::format("The program had used {} of these pages beforehand, so their first faults are not timed; "
                    "those of any "
                    "other page are.",
                    units::bytes(replay.script.earlier_bytes)));
  return join(parts, " ");
}

void warn_of_depth(const Replay& replay, Findings& caveats) {
  const Survey& survey = replay.survey;
  if (survey.calls_without_depth > survey.read_calls / 20) {
    caveats.add(
        FindingId::queued_reads,
        "The program submitted {} through io_uring or AIO, and the trace is too old to say how many at a "
        "time. The baseline waits for each, so it may be far slower than the program was. Trace it again, "
        "or give --depth.",
        units::count(survey.calls_without_depth, "read"));
  }
  const std::string others = replay.arms_at_another_depth();
  if (survey.queued_calls > survey.read_calls / 20 && !others.empty())
    caveats.add(FindingId::queued_reads, "The program kept up to {} in flight, and so does the baseline. {}",
                units::count(survey.depth, "read"), others);
}

void warn_of_touches(const Summary& summary, const Survey& survey, Findings& caveats) {
  using units::bytes;
  const bool can_be_exact = !summary.run.is_by_ptrace && summary.run.touch != abi::TouchMode::exact;
  const std::string exact_run = can_be_exact ? run_line(summary, {"--touch", "exact"}) : "";
  const std::string remedy = can_be_exact ? " A trace with --touch exact has every page."
                             : summary.run.is_by_ptrace
                                 ? " Under ptrace, every page shows only in a run from a cold cache, of a "
                                   "mapping that is advised as random."
                                 : "";
  if (const uint64_t rest = excess(summary.mapping_work(), survey.present_bytes);
      rest > (survey.read_bytes + survey.present_bytes) / 10) {
    const bool is_prefaulted = std::ranges::any_of(summary.files, &FileSummary::prefault_hides_use);
    caveats
        .add(FindingId::mappings_left_out,
             "The program also used up to {} through mappings, which are not replayed. {}", bytes(rest),
             summary.touch_timing.source == TouchTiming::Source::none ? "The trace has no first touches."
             : is_prefaulted ? "A prefaulted page has no first touch." + remedy
             : summary.scope.window
                 ? "A page that was first touched at another time leaves no record when it is used again."
                 : "Their first touches have no record, or their files were left out.")
        .command = is_prefaulted ? exact_run : "";
  }
  if (!survey.has_touches()) return;
  if (summary.touch_timing.source == TouchTiming::Source::samples) {
    const std::string& why = summary.touch_timing.no_faults;
    caveats.add(
        FindingId::hidden_touches,
        "The touches are from samples, which have no order and no threads. They are replayed by one thread "
        "in order of offset, so scattered use looks like a scan. Trace with --touch-times faults{}.",
        why.empty() ? "" : ", where that works; it did not here (" + why + ")");
  } else if (survey.hides_touches()) {
    caveats
        .add(FindingId::hidden_touches,
             "A fault maps its neighbours too, so the program touched between {} and {}. Only the least is "
             "replayed, which favours the arms that read it.{}",
             bytes(survey.touched_bytes), bytes(survey.present_bytes), remedy)
        .command = exact_run;
  } else if (survey.assumed_bytes > survey.touched_bytes / 10) {
    caveats
        .add(FindingId::hidden_touches,
             "A fault maps its neighbours too, so {} of the touches are assumed: the faults came in order, "
             "and are "
             "replayed as a scan that skips no page.{}",
             bytes(survey.assumed_bytes), remedy)
        .command = exact_run;
  }
}

Findings caveats_of(const Replay& replay) {
  const Summary& summary = replay.summary;
  const Survey& survey = replay.survey;
  Findings caveats;
  if (!survey.left_out.empty())
    caveats.add(FindingId::left_out, "{} of the reads were left out: {}.",
                units::percent(survey.left_out_share), survey.left_out_in_words());
  if (!summary.coverage.saw(Seen::most))
    caveats.add(FindingId::unseen_reads,
                "The trace lacks many of the program's reads, and so does the replay; see its report.");
  warn_of_depth(replay, caveats);
  warn_of_touches(summary, survey, caveats);
  return caveats;
}

}  // namespace

Result result_of(const Replay& replay) {
  const Summary& summary = replay.summary;
  Result result = common_result(replay.comparison, &replay);
  result.kind = Result::Kind::replay;
  result.command = summary.run.command;
  result.replayed = {replay.survey,
                     summary.trace->folder,
                     summary.run.is_by_ptrace ? std::nullopt : std::optional(summary.wall_seconds),
                     replay.logging_seconds(),
                     replay.script.workers,
                     replay.warms_mappings() ? replay.script.earlier_bytes : 0};
  if (const std::string limits = limits_in_words(replay); !limits.empty())
    result.reasons.insert(result.reasons.begin(), limits);
  result.reasons.insert(result.reasons.begin(), prediction_in_words(replay));
  const Findings caveats = caveats_of(replay);
  if (const Arm* winner = replay.comparison.winner();
      winner != nullptr && reads_touches(*winner) && caveats.has(FindingId::hidden_touches))
    result.sentence +=
        " But the trace does not show every touch, so the program may not gain; see the warnings.";
  append(result.warnings, map_to(caveats, remark_of));
  return result;
}

}  // namespace readshim
