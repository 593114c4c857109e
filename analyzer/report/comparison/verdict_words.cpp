// The sentences that say who won or why nobody did, and whether the gate is met.
#include <fmt/format.h>

#include <algorithm>

#include "analyzer/base/text.h"
#include "analyzer/base/units.h"
#include "analyzer/report/comparison/explanation.h"

namespace readshim {
namespace {

// An interval from a few rounds is so wide that it can hold 1 although every round was lost by half again.
bool lost_every_round_by_far(const Comparison& comparison, const Arm& arm) {
  const Evidence evidence = comparison.evidence(arm, comparison.baseline(), comparison.plan);
  return arm.verdict == Verdict::inconclusive && !evidence.ratios.empty() &&
         std::ranges::max(evidence.ratios) * std::exp(evidence.rounding) < 0.67;
}

std::string what_would_tell(const Comparison& comparison) {
  if (!why_load_sets_the_pace(comparison).empty())
    return "The load seems to set the pace, so see the CPU for each byte.";
  const auto rounds = comparison.rounds_needed();
  if (!rounds && comparison.workload.score == Score::estimated_seconds)
    return "The difference is within the estimate's own error, so only a run on such a device would tell.";
  if (!rounds && comparison.workload.score == Score::ready_seconds)
    return "The difference is within the time that --ready takes, so give a quicker one.";
  if (!rounds && comparison.plan.percentile)
    return "The log's latencies are too coarse to tell; make the load log more digits.";
  if (!rounds) return "The metric is printed too coarsely to tell; make the program print more digits.";
  // Many more rounds are a waste if no difference that is still possible would matter.
  double widest = 0;
  for (const Arm& arm : comparison.arms) {
    const Speedup speedup = arm.speedup.value_or(Speedup{});
    if (arm.verdict == Verdict::inconclusive)
      widest = std::max({widest, 1 - speedup.low.value_or(0), speedup.high.value_or(INFINITY) - 1});
  }
  if (widest <= 0.1)
    return fmt::format(
        "Any difference is within {0:.0f}%. If that is too small to matter, --margin {0:.0f} makes it the "
        "verdict.",
        std::ceil(100 * widest));
  if (*rounds >= kMostRuns) return "No practical number of rounds would tell; quieten the machine.";
  if (comparison.plan.percentile)
    return "A verdict would take more requests: raise --budget, and let the load last that long.";
  return fmt::format("A verdict would take about {}: {}.", units::count(*rounds, "round"),
                     comparison.workload.runs_are_slices && !comparison.plan.pid &&
                             !comparison.side_effects.ended_load_after_seconds
                         ? "make the load last longer"
                         : "raise --runs or --budget");
}

std::string why_no_winner(const Comparison& comparison) {
  const auto named = [&](Verdict verdict) {
    return names_of(comparison, [&](const Arm& arm) { return arm.verdict == verdict; });
  };
  if (comparison.baseline().samples.empty()) return "nothing was timed.";
  if (comparison.time_cannot_rank())
    return "the runs did different amounts of work, so time cannot rank them. Use --metric.";
  const std::string lost = named(Verdict::slower);
  const std::string far_behind =
      names_of(comparison, [&](const Arm& arm) { return lost_every_round_by_far(comparison, arm); });
  const std::string undecided = names_of(comparison, [&](const Arm& arm) {
    return arm.verdict == Verdict::inconclusive && !lost_every_round_by_far(comparison, arm);
  });
  std::vector<std::string> parts;
  if (!lost.empty()) parts.push_back(lost + " lost");
  if (!far_behind.empty())
    parts.push_back(far_behind + " lost by far in every round, but there were too few for a verdict");
  if (!undecided.empty())
    parts.push_back(undecided + " could not be told apart from " + comparison.workload.baseline);
  if (!undecided.empty()) return join(parts, "; ") + ". " + what_would_tell(comparison);
  if (!far_behind.empty()) return join(parts, "; ") + ".";
  if (const std::string idle = named(Verdict::less_work); !idle.empty())
    return fmt::format("{} did far less work than {}.", idle, comparison.workload.baseline);
  if (!lost.empty() || !named(Verdict::no_difference).empty())
    return fmt::format("nothing tried beats {}.", comparison.workload.baseline);
  if (const std::string hung = named(Verdict::timed_out); !hung.empty()) return hung + " timed out.";
  if (const std::string killed = named(Verdict::out_of_memory); !killed.empty())
    return killed + " was killed by the memory cap.";
  if (const std::string unsafe = named(Verdict::unsafe); !unsafe.empty())
    return unsafe + " may have given the program wrong bytes.";
  return named(Verdict::changed_output).empty() ? "no policy could be applied." : "the output changed.";
}

std::string what_is_gained(const Comparison& comparison) {
  const Score score = comparison.workload.score;
  if (score == Score::metric) return "better on the metric";
  if (score == Score::request_latency)
    return fmt::format("better on the p{} of requests", comparison.plan.ranking_percentile);
  return fmt::format("{} of {}",
                     score == Score::read_throughput ? "the rate"
                     : score == Score::ready_seconds ? "the speed to get ready"
                                                     : "the speed",
                     comparison.workload.baseline);
}

}  // namespace

std::string names_of(const Comparison& comparison, const std::function<bool(const Arm&)>& test) {
  constexpr size_t kMostNamed = 3;
  std::vector<std::string> names;
  for (const Arm& arm : std::span(comparison.arms).subspan(1)) {
    if (test(arm)) names.push_back(arm.label());
  }
  if (names.size() > kMostNamed) return fmt::format("{} and {} more", names[0], names.size() - 1);
  return join(names, " and ");
}

std::string verdict_in_words(const Comparison& comparison) {
  const Arm* winner = comparison.winner();
  if (winner == nullptr) return "No winner: " + why_no_winner(comparison) + device_of_verdict(comparison);
  return fmt::format("{} wins: {} {}{}.{}{}", winner->label(), in_words(winner->speedup.value_or(Speedup{})),
                     what_is_gained(comparison),
                     comparison.workload.score == Score::estimated_seconds ? "" : ", with 95% confidence",
                     device_of_verdict(comparison),
                     comparison.time_cannot_rank()
                         ? " But the runs did different amounts of work; check it with --metric."
                         : "");
}

std::string gate_in_words(const Comparison& comparison) {
  const std::vector<const Arm*> below = comparison.below_the_gate();
  const std::string gate = fmt::format(
      "{} gate of {}x is", comparison.workload.score == Score::estimated_seconds ? "By estimate, the" : "The",
      comparison.plan.min_speedup.value_or(0));
  if (comparison.exit_status() == 0) return gate + " met.";
  std::vector<std::string> causes;
  for (const Arm* arm : below) {
    const Speedup speedup = arm->speedup.value_or(Speedup{});
    const bool is_high_enough = speedup.low >= comparison.plan.min_speedup;
    const Record& record = arm->record;
    causes.push_back(arm->label() + (arm->verdict == Verdict::less_work ? " did far less work"
                                     : !arm->speedup       ? fmt::format(" is {}", name_of(arm->verdict))
                                     : record.failures > 0 ? " failed in " + record.failures_in_words()
                                     : !speedup.low        ? " has too few rounds for an interval"
                                     : is_high_enough      ? " cannot be ranked; see the warnings"
                                                           : " is " + in_words(speedup)));
  }
  return gate +
         " not met: " + (causes.empty() ? "the comparison did not run to a good end" : join(causes, "; ")) +
         ".";
}

}  // namespace readshim
