#include "analyzer/compare/standings.h"

#include <algorithm>
#include <cmath>

#include "analyzer/compare/request_latency.h"

namespace readshim {
namespace {

// How far the logarithm of the true figure can lie from that of the printed one.
double rounding_of(const Reading& reading) {
  return -std::log1p(-std::min(0.5, reading.step / 2 / reading.value));
}

Measure score_of(const RaceRules& rules) {
  return {[](const Sample& sample) { return sample.score; }, rules.higher_is_better,
          [](const Sample& sample) {
            return sample.metrics.empty() ? sample.score_error : rounding_of(sample.metrics[0]);
          }};
}

double scatter_of(const std::vector<Arm>& arms, const Measure& measure) {
  double squares = 0;
  size_t freedom = 0;
  for (const Arm& arm : arms) {
    if (arm.was_cut_short()) continue;
    std::vector<double> logs;
    for (const Sample& sample : arm.samples) {
      if (const double value = measure.of(sample); value > 0) logs.push_back(std::log(value));
    }
    const double mean = spread_of(logs).value_or(Spread{}).mean;
    for (const double value : logs) squares += std::pow(value - mean, 2);
    freedom += std::max<size_t>(logs.size(), 1) - 1;
  }
  return freedom > 0 ? std::sqrt(squares / static_cast<double>(freedom)) : 0;
}

}  // namespace

Measure Measure::of_metric(size_t index, bool higher_is_better) {
  return {[=](const Sample& sample) { return sample.metrics.at(index).value; }, higher_is_better,
          [=](const Sample& sample) { return rounding_of(sample.metrics.at(index)); }};
}

Measure Measure::bytes_for_cpu_time() {
  return {[](const Sample& sample) {
            return units::ratio(sample.slice.value_or(ReadCounts{}).bytes, sample.usage.cpu_seconds());
          },
          true};
}

Evidence Standings::evidence(const Arm& arm, const Arm& rival, const RaceRules& rules) const {
  Evidence found = rules.percentile ? latency_evidence(arm, rival, *rules.percentile)
                                    : evidence(arm, rival, score_of(rules));
  found.arms = rules.races * std::max<size_t>(1, std::ranges::count_if(arms, [](const Arm& one) {
                                                return !one.is_baseline() && one.is_applied();
                                              }));
  found.margin = rules.margin;
  return found;
}

Evidence Standings::evidence(const Arm& arm, const Arm& rival, const Measure& measure) const {
  Evidence evidence;
  std::vector<double> roundings;
  double our_rates = 0;
  double their_rates = 0;
  for (const Sample& ours : arm.samples) {
    const auto theirs = std::ranges::lower_bound(rival.samples, ours.round, {}, &Sample::round);
    if (theirs == rival.samples.end() || theirs->round != ours.round) continue;
    const double our_value = measure.of(ours);
    const double their_value = measure.of(*theirs);
    if (ours.slice) {
      our_rates += our_value;
      their_rates += their_value;
    }
    if (our_value <= 0 || their_value <= 0) continue;
    evidence.ratios.push_back(measure.higher_is_better ? our_value / their_value : their_value / our_value);
    if (measure.error_of) roundings.push_back(measure.error_of(ours) + measure.error_of(*theirs));
  }
  if (our_rates > 0 && their_rates > 0) evidence.overall = our_rates / their_rates;
  // Many programs drop trailing zeros, so that one reading in ten looks coarser than it is.
  evidence.rounding = spread_of(roundings).value_or(Spread{}).median;
  evidence.scatter = scatter_of(arms, measure);
  evidence.are_upper_bounds = arm.was_cut_short();
  return evidence;
}

bool Standings::is_ruled_out(const Arm& arm) const {
  return arm.record.blamed_for || arm.record.differs_from(baseline().record) || !arm.record.harm.empty();
}

std::string Standings::differing_file(const Arm& arm) const {
  for (const std::string& path : arm.record.differing_files) {
    if (!baseline().record.differing_files.contains(path)) return path;
  }
  return "";
}

void Standings::conclude(const RaceRules& rules, bool compared_files) {
  const bool compared_output =
      compared_files || (rules.compares_output && !baseline().record.output_differed);
  for (Arm& arm : arms) {
    const bool hung = arm.record.blamed_for == RunResult::Ending::timed_out;
    const bool was_killed = arm.record.blamed_for == RunResult::Ending::out_of_memory;
    const bool differs = arm.record.blamed_for || arm.record.differs_from(baseline().record);
    if (compared_output && !hung && !was_killed && (arm.record.successes > 0 || arm.record.blamed_for))
      arm.same_output = !differs;
    if (arm.is_baseline()) {
      arm.verdict = Verdict::baseline;
      if (!arm.samples.empty()) arm.speedup = Speedup{1, 1, 1};
    } else if (differs) {
      arm.verdict = hung ? Verdict::timed_out : was_killed ? Verdict::out_of_memory : Verdict::changed_output;
    } else if (!arm.record.harm.empty()) {
      arm.verdict = Verdict::unsafe;
    } else if (!arm.is_applied()) {
      arm.verdict = Verdict::not_applied;
    } else {
      const Evidence against_baseline = evidence(arm, baseline(), rules);
      arm.speedup = arm.lost_at
                        ? arm.lost_at
                        : estimate_speedup(against_baseline, arm.stopped_early ? Look::early : Look::last);
      arm.verdict = judge(arm.speedup.value_or(Speedup{}), rules.margin);
      if (arm.verdict == Verdict::inconclusive) arm.rounds_needed = estimate_rounds_needed(against_baseline);
    }
  }
}

void Standings::drop_last_rounds() {
  const auto last_of = [](const Arm& arm) { return arm.samples.empty() ? 0 : arm.samples.back().round; };
  const auto drop = [&] {
    const size_t last = last_of(*std::ranges::max_element(arms, {}, last_of));
    bool was_idle = false;
    for (Arm& arm : arms) {
      if (arm.samples.empty() || arm.samples.back().round != last) continue;
      was_idle = was_idle || arm.samples.back().score <= 0;
      arm.samples.pop_back();
      arm.lost_at.reset();
    }
    return was_idle;
  };
  drop();
  while (drop()) {
  }
}

const Arm* Standings::winner() const {
  if (chosen) return *chosen > 0 ? &arms[*chosen] : nullptr;
  const Arm* best = nullptr;
  for (const Arm& arm : arms) {
    if (arm.verdict == Verdict::faster && (best == nullptr || arm.gain() > best->gain())) best = &arm;
  }
  return best;
}

std::optional<size_t> Standings::rounds_needed() const {
  // A control is not meant to get a verdict, so it counts only if no other arm lacks one.
  const auto need = [](const Arm& arm) {
    return std::pair(arm.rounds_needed && !arm.is_control(), arm.rounds_needed);
  };
  return std::ranges::max_element(arms, {}, need)->rounds_needed;
}

}  // namespace readshim
