#include "analyzer/report/comparison/replay_json.h"

#include <algorithm>

#include "analyzer/advice/effect.h"
#include "analyzer/base/units.h"
#include "analyzer/report/comparison/comparison_json.h"
#include "analyzer/report/comparison/comparison_warnings.h"
#include "analyzer/report/data/json_rows.h"

namespace readshim {
namespace {

std::string prediction_in_words(const Replay& replay) {
  if (const std::string why = replay.why_no_prediction(); !why.empty())
    return "These speed-ups are of the reads alone. None is predicted for the whole program, because " + why +
           ".";
  const Arm* winner = replay.comparison.winner();
  const auto predicted = winner != nullptr ? replay.predicted_speedup(*winner) : std::nullopt;
  const std::string gain =
      predicted ? fmt::format(" With {}, that would be about {:.2f}x as fast.", label_of(*winner), *predicted)
                : "";
  return fmt::format(
      "These speed-ups are of the reads alone. The traced {} took {} in all.{} A figure for the whole "
      "program is an estimate: "
      "a replay "
      "leaves out the program's own use of the processor's caches.",
      replay.summary.window ? "window" : "run", units::seconds(replay.summary.wall_seconds), gain);
}

std::vector<Finding> caveats_of(const Replay& replay) {
  const Survey& survey = replay.survey;
  const Summary& summary = replay.summary;
  std::vector<Finding> caveats;
  if (!survey.left_out.empty()) {
    caveats.push_back({"left-out", Severity::warning,
                       fmt::format("{} of the reads were left out: {}.",
                                   units::percent(survey.left_out_share), survey.left_out_in_words())});
  }
  if (summary.missed_much())
    caveats.push_back(
        {"unseen-reads", Severity::warning,
         "The trace lacks many of the program's reads, and so does the replay; see its report."});
  if (survey.queued_calls > survey.read_calls / 20) {
    caveats.push_back(
        {"queued-reads", Severity::warning,
         fmt::format(
             "The program submitted {} through io_uring or AIO, perhaps many at a time. The replay waits for "
             "each, so where they reach the device, the baseline is slower than the program was.",
             units::count(survey.queued_calls, "read"))});
  }
  if (const uint64_t mapped = mapping_work(summary); mapped > survey.read_bytes / 10) {
    caveats.push_back({"mappings-left-out", Severity::warning,
                       fmt::format("The program also used up to {} through mappings, which are not replayed.",
                                   units::bytes(mapped))});
  }
  return caveats;
}

}  // namespace

Json result_of(const Replay& replay) {
  const Survey& survey = replay.survey;
  Json result = result_of(replay.comparison);
  const auto left_out = [](const Survey::LeftOut& one) {
    return Json{{"path", text_or_null(one.path)},
                {"reason", one.reason},
                {"read_calls", one.read_calls},
                {"read_bytes", one.read_bytes}};
  };
  result.update(
      {{"kind", "replay"},
       {"command", array_of(replay.summary.command, valid_utf8)},
       {"replayed",
        {{"trace", valid_utf8(replay.summary.trace->folder)},
         {"traced_seconds", replay.summary.is_by_ptrace() ? Json() : Json(replay.summary.wall_seconds)},
         {"files", survey.files},
         {"threads", replay.lanes},
         {"read_calls", survey.read_calls},
         {"read_bytes", survey.read_bytes},
         {"left_out_share", survey.left_out_share},
         {"left_out", array_of(survey.left_out, left_out)}}}});
  for (size_t i = 0; i < replay.comparison.arms.size(); ++i) {
    const Arm& arm = replay.comparison.arms[i];
    result["arms"][i].update(
        {{"saved_seconds", replay.saved_seconds(arm)}, {"predicted_speedup", replay.predicted_speedup(arm)}});
  }
  result["reasons"].insert(result["reasons"].begin(), prediction_in_words(replay));
  for (const Finding& caveat : caveats_of(replay)) result["warnings"].push_back(json_of(caveat));
  return result;
}

}  // namespace readshim
