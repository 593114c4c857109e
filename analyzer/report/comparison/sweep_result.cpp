// The result of a sweep of a condition.
#include <algorithm>

#include "analyzer/report/comparison/explanation.h"
#include "analyzer/report/comparison/result.h"

namespace readshim {
namespace {

std::string leader_name(const Comparison& comparison) {
  const Arm* leader = leader_of(comparison);
  return leader == nullptr ? "" : leader->is_baseline() ? comparison.workload.baseline : leader->label();
}

std::string conclusion_of(const Sweep& sweep) {
  const auto& words = sweep.condition->words;
  const auto label = [&](const Comparison& comparison) {
    return sweep.condition->label(comparison.plan.conditions);
  };
  std::vector<std::string> sentences = map_to(lead_changes(sweep), [&](const LeadChange& change) {
    return fmt::format(
        "The winner {} between {} and {}: {} {}, and {} {}{}.", change.is_clear ? "changes" : "may change",
        label(*change.below), label(*change.above), leader_name(*change.below), words.when_harder,
        leader_name(*change.above), words.when_easier,
        change.is_clear ? ""
                        : fmt::format(", but at one of those {}s the two cannot be told apart", words.value));
  });
  std::vector<std::string> open;
  std::string leader;
  for (const Comparison& comparison : sweep.comparisons) {
    if (leader_of(comparison) == nullptr) {
      open.push_back(label(comparison));
    } else {
      leader = leader_name(comparison);
    }
  }
  if (leader.empty()) return fmt::format("No winner at any {}.", words.value);
  if (open.size() + 1 == sweep.comparisons.size()) {
    const auto decided =
        std::ranges::find_if(sweep.comparisons, [](auto& one) { return leader_of(one) != nullptr; });
    sentences.push_back(
        fmt::format("Only {} has a verdict: the winner there is {}.", label(*decided), leader));
  } else if (sentences.empty()) {
    sentences.push_back(
        fmt::format("The winner does not change: it is {} at every {}{}.", leader, words.value,
                    open.empty() && sweep.is_whole() && sweep.too_hard.empty() ? "" : " that has a verdict"));
  }
  if (!open.empty()) sentences.push_back(fmt::format("There is no verdict at {}.", join(open, " or ")));
  return join(sentences, " ");
}

// One that would read the same for every comparison is told once.
void add_warnings(const Sweep& sweep, Findings& warnings) {
  const std::vector<Findings> lists = map_to(sweep.comparisons, find_warnings);
  for (size_t i = 0; i < lists.size(); ++i) {
    for (const Finding& warning : lists[i]) {
      const auto is_same = [&](const Finding& other) {
        return other.context == warning.context && other.message == warning.message;
      };
      if (!std::ranges::all_of(lists,
                               [&](const Findings& list) { return std::ranges::any_of(list, is_same); })) {
        warnings.push_back(warning.in("At " + sweep.condition->label(sweep.comparisons[i].plan.conditions)));
      } else if (i + 1 == lists.size()) {
        warnings.push_back(warning);
      }
    }
  }
}

}  // namespace

Result result_of(const Sweep& sweep) {
  const Condition& condition = *sweep.condition;
  Result all = common_result(sweep.comparisons.back());
  all.swept = &condition;
  all.sentence = conclusion_of(sweep);
  if (all.ranked_by == Score::estimated_seconds) all.sentence = "By estimate: " + all.sentence;
  all.reasons.clear();
  all.arms.clear();
  if (const auto least = sweep.comparisons[0].plan.min_speedup)
    all.gate = {*least, sweep.exit_status() == 0, {}};
  Findings warnings;
  for (const auto& [conditions, failure] : sweep.too_hard) {
    Conclusion& value = all.by_value.emplace_back();
    value.conditions = conditions;
    value.sentence =
        warnings.add(FindingId::out_of_memory, "At {}, {}.", condition.label(conditions), failure.what)
            .message;
  }
  if (const auto& error = sweep.cut_short)
    warnings.add(FindingId::cut_short, "At {}, {} No {} was tried.", condition.label(error->conditions),
                 error->failure.on_one_line(), condition.words.harder_value);
  add_warnings(sweep, warnings);
  all.warnings = map_to(warnings, remark_of);
  for (const Comparison& comparison : sweep.comparisons) {
    const Result one = result_of(comparison);
    append(all.arms, one.arms);
    all.by_value.push_back(static_cast<const Conclusion&>(one));
    if (one.winner != all.winner || !sweep.is_whole()) all.winner = all.preload_line = "";
    all.rounds_needed = std::max(all.rounds_needed, one.rounds_needed);
    all.was_interrupted = all.was_interrupted || one.was_interrupted;
    if (!one.gate || !all.gate) continue;
    for (const std::string& name : one.gate->below) {
      if (std::ranges::count(all.gate->below, name) == 0) all.gate->below.push_back(name);
    }
  }
  all.winner_changes = map_to(lead_changes(sweep), [&](const LeadChange& change) {
    const Conditions& below = change.below->plan.conditions;
    const Conditions& above = change.above->plan.conditions;
    return WinnerChange{leader_of(*change.below)->io,
                        leader_of(*change.above)->io,
                        condition.word(below),
                        condition.word(above),
                        below.memory_bytes,
                        above.memory_bytes,
                        change.is_clear};
  });
  return all;
}

}  // namespace readshim
