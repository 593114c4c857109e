#include "analyzer/run/comparison.h"

#include <algorithm>
#include <span>

namespace readshim {

std::optional<Spread> Arm::spread(const std::function<std::optional<double>(const Sample&)>& figure) const {
  std::vector<double> values;
  for (const Sample& sample : samples) {
    if (const auto value = figure(sample)) values.push_back(*value);
  }
  return spread_of(values);
}

std::optional<Spread> Arm::wall_seconds() const {
  return spread([](const Sample& sample) { return sample.usage.wall_seconds; });
}

std::optional<Spread> Arm::metric() const { return spread(&Sample::metric); }

std::optional<double> Arm::median(const std::function<std::optional<double>(const Usage&)>& figure) const {
  const auto found = spread([&](const Sample& sample) { return figure(sample.usage); });
  return found ? std::optional(found->median) : std::nullopt;
}

const Arm* Comparison::winner() const {
  const Arm* best = nullptr;
  const auto gain = [](const Arm& arm) { return arm.speedup.value_or(Speedup{}).estimate; };
  for (const Arm& arm : arms) {
    if (arm.verdict == Verdict::faster && (best == nullptr || gain(arm) > gain(*best))) best = &arm;
  }
  return best;
}

std::vector<double> Comparison::ratios(const Arm& arm) const {
  const auto score = [&](const Sample& sample) {
    return plan.metric.empty() ? sample.usage.wall_seconds : sample.metric.value_or(0);
  };
  std::vector<double> ratios;
  for (const Sample& sample : arm.samples) {
    if (sample.round >= arms[0].samples.size()) continue;
    const double baseline = score(arms[0].samples[sample.round]);
    if (baseline > 0 && score(sample) > 0) {
      ratios.push_back(plan.higher_is_better ? score(sample) / baseline : baseline / score(sample));
    }
  }
  return ratios;
}

size_t Comparison::judged_arms() const {
  return std::max<size_t>(
      1, std::ranges::count_if(arms, [](const Arm& arm) { return !arm.is_baseline() && arm.is_applied(); }));
}

bool Comparison::changed_output(const Arm& arm) const {
  return arm.odd_exit_status || (arm.output_differed && !baseline_differs_from_itself);
}

void Comparison::conclude() {
  for (Arm& arm : arms) {
    const bool was_compared =
        plan.compares_output() && !baseline_differs_from_itself && (arm.profile || !arm.samples.empty());
    if (was_compared) arm.same_output = !changed_output(arm);
    if (arm.is_baseline()) {
      arm.verdict = Verdict::baseline;
      if (!arm.samples.empty()) arm.speedup = Speedup{1, 1, 1};
    } else if (changed_output(arm)) {
      arm.verdict = Verdict::changed_output;
    } else if (!arm.is_applied()) {
      arm.verdict = Verdict::not_applied;
    } else {
      arm.speedup =
          estimate_speedup(ratios(arm), judged_arms(), arm.stopped_early ? Look::early : Look::last);
      arm.verdict = arm.speedup ? judge(*arm.speedup) : Verdict::inconclusive;
    }
  }
}

int Comparison::exit_status() const {
  if (interrupted_by != 0) return 128 + interrupted_by;
  const auto tried = std::span(arms).subspan(1);
  const bool none_applied = std::ranges::none_of(tried, &Arm::is_applied);
  return none_applied || std::ranges::count(tried, Verdict::changed_output, &Arm::verdict) > 0 ? 1 : 0;
}

}  // namespace readshim
