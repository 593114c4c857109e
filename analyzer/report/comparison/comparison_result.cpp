// The result of one comparison.
#include <fmt/chrono.h>

#include "analyzer/compare/request_latency.h"
#include "analyzer/metric/printed_unit.h"
#include "analyzer/report/comparison/explanation.h"
#include "analyzer/report/comparison/result.h"

namespace readshim {
namespace {

// A time is better lower and a rate higher. Any other figure is taken to go the way that the first does.
bool is_higher_better(const Comparison& comparison, size_t metric) {
  const std::string unit = comparison.metric_unit(metric);
  if (metric == 0) return comparison.plan.higher_is_better;
  return !seconds_in(unit) && (unit.find("/s") != std::string::npos || comparison.plan.higher_is_better);
}

// All but the slowest and the fastest thousandth, which go to the bars at the ends.
std::vector<double> edges_for_latencies(const Comparison& comparison) {
  constexpr int kBars = 48;
  std::vector<double> all;
  for (const Arm& arm : comparison.arms) append(all, latencies_of(arm));
  std::ranges::sort(all);
  const double least = std::max(quantile_of(all, 0.001), 1e-7);
  const double most = std::max(quantile_of(all, 0.999), 2 * least);
  std::vector<double> edges;
  for (int i = 0; i <= kBars; ++i)
    edges.push_back(least * std::pow(most / least, static_cast<double>(i) / kBars));
  return edges;
}

LatencyResult latency_result(const Comparison& comparison, const Arm& arm) {
  LatencyResult result;
  result.edges = edges_for_latencies(comparison);
  result.counts.resize(result.edges.size() - 1);
  for (const double seconds : latencies_of(arm)) {
    ++result.counts[std::upper_bound(result.edges.begin() + 1, result.edges.end() - 1, seconds) -
                    result.edges.begin() - 1];
    ++result.requests;
  }
  RaceRules rules = comparison.plan;
  for (size_t i = 0; i < kShownPercentiles.size(); ++i) {
    rules.percentile = kShownPercentiles[i];
    result.seconds[i] = latency_at(arm, kShownPercentiles[i]);
    if (!arm.is_baseline())
      result.speedups[i] = estimate_speedup(comparison.evidence(arm, comparison.baseline(), rules),
                                            arm.stopped_early ? Look::early : Look::last);
  }
  return result;
}

ArmResult arm_result(const Comparison& comparison, const Arm& arm, const Replay* replay) {
  const Profile profile = arm.profile.value_or(Profile{});
  ArmResult result{.io = arm.io,
                   .name = arm.name,
                   .conditions = comparison.actual_conditions(),
                   .verdict = arm.verdict,
                   .reason = arm.verdict == Verdict::not_applied ? profile.effect.why_not : "",
                   .why_tried = arm.why_tried,
                   .sweep_value = arm.sweep_value,
                   .speedup = arm.speedup,
                   .same_output = arm.same_output,
                   .stopped_early = arm.stopped_early,
                   .metric = arm.metric()};
  for (size_t i = 0; i < comparison.plan.metrics.size(); ++i) {
    const Measure measure = Measure::of_metric(i, is_higher_better(comparison, i));
    result.metrics.push_back(
        {comparison.plan.metrics[i], arm.metric(i), comparison.metric_unit(i),
         arm.samples.empty() ? "" : arm.samples.back().metrics.at(i).text, measure.higher_is_better,
         i == 0 || arm.is_baseline() || !arm.speedup ? arm.speedup : comparison.speedup_by(measure, arm)});
  }
  if (comparison.workload.score == Score::request_latency) result.latency = latency_result(comparison, arm);
  if (comparison.plan.pid && !arm.is_baseline())
    result.cpu_speedup = comparison.speedup_by(Measure::bytes_for_cpu_time(), arm);
  const auto of_run = [&](const ArmFigure& figure, const Sample& sample) {
    return figure.of_run != nullptr && !sample.was_cut_short ? figure.of_run(comparison, sample.usage)
                                                             : Quantity();
  };
  result.figures = map_to(arm_figures(), [&](const ArmFigure& figure) -> Quantity {
    if (figure.needs == ArmFigure::Needs::replay && replay == nullptr) return {};
    if (figure.of_arm != nullptr) return figure.of_arm({comparison, arm, profile, replay});
    return median_of_best(map_to(arm.samples, [&](const Sample& sample) { return of_run(figure, sample); }));
  });
  for (const Sample& sample : arm.samples) {
    result.samples.push_back(
        {sample, map_to(arm_figures(), [&](const ArmFigure& figure) { return of_run(figure, sample); })});
  }
  return result;
}

void add_setting(const Comparison& comparison, Result& result) {
  const Plan& plan = comparison.plan;
  const Service& service = plan.service;
  result.date = fmt::format("{:%Y-%m-%dT%H:%M:%SZ}", fmt::gmtime(comparison.date));
  result.host = comparison.host;
  result.kernel = comparison.kernel;
  result.command = plan.command;
  if (service.user) result.user = service.user->name;
  if (plan.input.is_given()) result.input = plan.input.name;
  if (service.is_server() || plan.pid)
    result.server = {service.load,
                     service.ready,
                     service.warm_load,
                     service.stop,
                     comparison.side_effects.shortened_slice_seconds
                         ? comparison.side_effects.shortened_slice_seconds
                         : plan.slice_seconds,
                     plan.pid,
                     comparison.side_effects.ready_seconds,
                     plan.latencies,
                     plan.percentile};
  result.assurances = plan.assurances.names();
  result.conditions = comparison.actual_conditions();
  result.margin = plan.margin;
  result.seed = plan.seed;
  result.sweep = plan.sweep_name;
  const Storage storage = comparison.cache.storage.value_or(Storage{});
  result.cache_files = comparison.cache.files;
  result.cache_bytes = comparison.cache.bytes;
  result.bytes_per_fault = comparison.cache.bytes_per_fault;
  const auto& asked = plan.conditions.device.read_ahead_bytes;
  result.read_ahead_bytes = asked ? asked : storage.read_ahead_bytes;
  result.file_system = storage.file_system;
  const Profile profile = comparison.baseline().profile.value_or(Profile{});
  result.mapped_bytes = profile.mapped_bytes;
  // The profile of a slice says nothing of the program's work as a whole.
  if (comparison.workload.runs_are_slices) return;
  result.work_bytes = profile.work_bytes;
  result.touched_bytes = profile.touched_bytes;
}

void add_own_setting(const Comparison& comparison, const Arm& winner, Result& result) {
  const std::optional<Profile>& profile = comparison.baseline().profile;
  if (!profile || !comparison.workload.is_the_program || (!winner.policy && !winner.is_prefetch())) return;
  const Fix fix = winner.policy ? std::ranges::max(map_to(winner.policy->rules(), fix_of)) : Fix::ask_ahead;
  const auto setting = own_setting(profile->engine, fix, comparison.plan.command, profile->own_size);
  if (!setting) return;
  result.own_setting = "The program may do the same without readshim. " + setting->sentence;
  if (setting->command.empty() || comparison.plan.pid ||
      std::ranges::any_of(comparison.arms, &Arm::is_command))
    return;
  Plan next = comparison.plan;
  next.verb = "compare";
  next.slice_seconds.reset();
  next.latencies.clear();
  next.ranking_percentile = Plan().ranking_percentile;
  if (comparison.workload.runs_are_slices) next.warmup = 0;
  ArmPlan own(ArmPlan::Kind::command, setting->command);
  own.name = setting->name;
  result.own_setting_command = command_for(next, {winner, own});
  if (!result.own_setting_command.empty()) result.own_setting += " To test it:";
}

}  // namespace

Result common_result(const Comparison& comparison, const Replay* replay) {
  const Plan& plan = comparison.plan;
  Result result;
  add_setting(comparison, result);
  result.ranked_by = comparison.workload.score;
  result.higher_is_better = plan.higher_is_better;
  result.metric_unit = comparison.metric_unit();
  result.arms = map_to(comparison.arms, [&](const Arm& arm) { return arm_result(comparison, arm, replay); });
  result.rounds_needed = comparison.rounds_needed();
  result.compared = {comparison.side_effects.written_files,
                     comparison.compared_stream() && plan.check.empty(),
                     comparison.compared_stream() && !plan.check.empty()};
  result.was_interrupted = comparison.interrupted_by != 0;
  result.sentence = verdict_in_words(comparison);
  if (result.conditions != plan.conditions)
    result.sentence += " This is not a verdict from cold: nothing could be evicted.";
  result.reasons = reasons_for(comparison);
  result.warnings = map_to(find_warnings(comparison), remark_of);
  if (copies_from_a_mapping(comparison)) result.replay_commands = replay_commands_for(plan, {});
  if (const Arm* winner = comparison.winner()) {
    result.winner = winner->io;
    add_own_setting(comparison, *winner, result);
    if (winner->is_prefetch()) result.sentence += meaning_of_prefetch(comparison, *winner);
    if (winner->policy && !winner->is_control() && comparison.workload.is_the_program)
      result.preload_line = preload_line(comparison, *winner->policy);
  }
  return result;
}

Result result_of(const Comparison& comparison) {
  Result result = common_result(comparison);
  if (const auto least = comparison.plan.min_speedup) {
    result.gate = {*least, comparison.exit_status() == 0, map_to(comparison.below_the_gate(), &Arm::io)};
    result.reasons.insert(result.reasons.begin(), gate_in_words(comparison));
  }
  return result;
}

Quantity median_of_best(std::vector<Quantity> figures) {
  std::erase_if(figures, [](const Quantity& figure) { return !figure.value; });
  const auto is_exact = [](const Quantity& figure) { return figure.accuracy == Accuracy::exact; };
  if (std::ranges::any_of(figures, is_exact)) std::erase_if(figures, std::not_fn(is_exact));
  const auto spread = spread_of(map_to(figures, [](const Quantity& figure) { return figure.value_or(0); }));
  Quantity median = spread ? Quantity(spread->median) : Quantity();
  for (const Quantity& figure : figures) median.doubt(figure.accuracy);
  return median;
}

Quantity typical_requests(const Arm& arm) {
  return median_of_best(
      map_to(arm.samples, [](const Sample& sample) { return Quantity(requests_of(sample.usage)); }));
}

}  // namespace readshim
