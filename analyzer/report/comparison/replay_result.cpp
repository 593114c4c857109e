// The result of `replay`: that of its comparison, with what was replayed and what was left out.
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

Findings caveats_of(const Summary& summary, const Survey& survey) {
  Findings caveats;
  if (!survey.left_out.empty())
    caveats.add(FindingId::left_out, "{} of the reads were left out: {}.",
                units::percent(survey.left_out_share), survey.left_out_in_words());
  if (!summary.coverage.saw(Seen::most))
    caveats.add(FindingId::unseen_reads,
                "The trace lacks many of the program's reads, and so does the replay; see its report.");
  if (survey.queued_calls > survey.read_calls / 20) {
    caveats.add(FindingId::queued_reads,
                "The program submitted {} through io_uring or AIO, perhaps many at a time. The replay waits "
                "for each, so where they reach the device, the baseline is slower than the program was.",
                units::count(survey.queued_calls, "read"));
  }
  if (const uint64_t mapped = summary.mapping_work(); mapped > survey.read_bytes / 10)
    caveats.add(FindingId::mappings_left_out,
                "The program also used up to {} through mappings, which are not replayed.",
                units::bytes(mapped));
  return caveats;
}

}  // namespace

Result result_of(const Replay& replay) {
  const Summary& summary = replay.summary;
  Result result = common_result(replay.comparison, &replay);
  result.kind = Result::Kind::replay;
  result.command = summary.run.command;
  result.replayed = {replay.survey, summary.trace->folder,
                     summary.run.is_by_ptrace ? std::nullopt : std::optional(summary.wall_seconds),
                     replay.workers};
  result.reasons.insert(result.reasons.begin(), prediction_in_words(replay));
  append(result.warnings, map_to(caveats_of(summary, replay.survey), remark_of));
  return result;
}

}  // namespace readshim
