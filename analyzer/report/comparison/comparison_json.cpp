#include "analyzer/report/comparison/comparison_json.h"

#include <fmt/chrono.h>

#include "analyzer/report/comparison/explanation.h"
#include "analyzer/report/data/json_rows.h"

namespace readshim {
namespace {

Json spread_json(const std::optional<Spread>& spread) {
  if (!spread) return {{"median", nullptr}, {"mean", nullptr}, {"p95", nullptr}};
  return {{"median", spread->median}, {"mean", spread->mean}, {"p95", spread->p95}};
}

using UsageFigure = std::function<std::optional<double>(const Usage&)>;

// `value_of` gives a figure of one run, or the median over an arm's.
Json cap_json(const std::function<std::optional<double>(const UsageFigure&)>& value_of) {
  const auto of_cap = [&](auto CapUsage::*figure) {
    return value_of([=](const Usage& used) {
      return used.cap ? std::optional<double>((*used.cap).*figure) : std::nullopt;
    });
  };
  return {{"refault_bytes", of_cap(&CapUsage::refault_bytes)},
          {"reclaimed_bytes", of_cap(&CapUsage::reclaimed_bytes)},
          {"cap_peak_bytes", of_cap(&CapUsage::peak_bytes)}};
}

Json sample_json(const Comparison& comparison, const Sample& sample) {
  const Usage& used = sample.usage;
  const auto counted = [&](auto figure) {
    return comparison.has_uncounted_processes() ? Json() : Json(figure);
  };
  const bool has_metric = !sample.metrics.empty();
  Json json{{"round", sample.round},
            {"order", sample.order},
            {"wall_seconds", used.wall_seconds},
            {"user_seconds", counted(used.user_seconds)},
            {"system_seconds", counted(used.system_seconds)},
            {"minor_faults", counted(used.minor_faults)},
            {"major_faults", counted(used.major_faults)},
            {"device_bytes", counted(used.device_bytes)},
            {"peak_memory_bytes", counted(used.peak_memory_bytes)},
            {"exit_status", used.exit_status},
            {"metric", has_metric ? Json(sample.metrics[0].value) : Json()},
            {"metric_text", has_metric ? text_or_null(sample.metrics[0].text) : Json()},
            {"metrics", array_of(sample.metrics, [](const Reading& reading) { return reading.value; })}};
  if (used.cap) json.update(cap_json([&](const UsageFigure& figure) { return figure(used); }));
  if (const std::optional<Slice>& slice = sample.slice) {
    json.update({{"read_throughput", slice->bytes_per_second},
                 {"read_calls", slice->reads.calls},
                 {"read_bytes", slice->reads.bytes},
                 {"rewritten_bytes", slice->reads.rewritten_bytes}});
  }
  return json;
}

Json metrics_json(const Comparison& comparison, const Arm& arm) {
  Json metrics = Json::array();
  for (const std::string& pattern : comparison.plan.metrics) {
    const size_t index = metrics.size();
    Json metric{{"pattern", valid_utf8(pattern)}};
    metric.update(spread_json(arm.metric(index)));
    metric.update({{"unit", text_or_null(comparison.metric_unit(index))},
                   {"last_match",
                    arm.samples.empty() ? Json() : text_or_null(arm.samples.back().metrics.at(index).text)}});
    metrics.push_back(metric);
  }
  return metrics;
}

Json arm_json(const Comparison& comparison, const Arm& arm) {
  const Profile profile = arm.profile.value_or(Profile{});
  const auto latency = [&](size_t index) {
    return profile.latency_ns ? Json((*profile.latency_ns)[index]) : Json();
  };
  const std::optional<double> throughput = comparison.throughput_of(arm);
  Json json{{"io", valid_utf8(arm.io)},
            {"memory_cap_bytes", comparison.plan.memory_bytes},
            {"verdict", name_of(arm.verdict)},
            {"runs", arm.samples.size()},
            {"wall_seconds", spread_json(arm.wall_seconds())},
            {"speedup", json_of(arm.speedup)},
            {"metric", spread_json(arm.metric())},
            {"metrics", metrics_json(comparison, arm)},
            {"rewritten_share", profile.effect.rewritten_share},
            {"loaded_bytes", arm.profile ? Json(profile.loaded_bytes) : Json()},
            {"load_memory_bytes", arm.profile ? Json(profile.load_memory_bytes) : Json()},
            {"same_output", arm.same_output},
            {"throughput_bytes_per_second", throughput},
            {"throughput_accuracy", throughput ? Json(name_of(comparison.throughput_accuracy())) : Json()},
            {"cpu_seconds", comparison.usage_of(arm, &Usage::cpu_seconds)},
            {"cpu_seconds_per_byte",
             comparison.has_uncounted_processes() ? std::nullopt : arm.cpu_seconds_per_byte()},
            {"minor_faults", comparison.usage_of(arm, &Usage::minor_faults)},
            {"major_faults", comparison.usage_of(arm, &Usage::major_faults)},
            {"device_bytes", comparison.usage_of(arm, &Usage::device_bytes)},
            {"peak_memory_bytes", comparison.usage_of(arm, &Usage::peak_memory_bytes)},
            {"latency_ns", {{"p50", latency(0)}, {"p95", latency(1)}, {"p99", latency(2)}}},
            {"stopped_early", arm.stopped_early},
            {"rounds_needed", arm.rounds_needed},
            {"failed_runs", arm.record.failures},
            {"sweep_value", text_or_null(arm.sweep_value)},
            {"reason", arm.verdict == Verdict::not_applied ? Json(profile.effect.why_not) : Json()}};
  json.update(cap_json([&](const UsageFigure& figure) { return arm.median(figure); }));
  json["samples"] =
      array_of(arm.samples, [&](const Sample& sample) { return sample_json(comparison, sample); });
  return json;
}

Json server_json(const Plan& plan) {
  const Service& service = plan.service;
  if (!service.is_server()) return {};
  return {{"load", valid_utf8(service.load)},
          {"ready", text_or_null(service.ready)},
          {"warm_load", text_or_null(service.warm_load)},
          {"stop", text_or_null(service.stop)},
          {"slice_seconds", plan.slice_seconds}};
}

Json compared_json(const Comparison& comparison) {
  const WrittenFiles::Report& files = comparison.side_effects.written_files;
  const bool has_check = !comparison.plan.check.empty();
  return {{"stdout", comparison.compared_stream() && !has_check},
          {"check", comparison.compared_stream() && has_check},
          {"files", array_of(files.compared, valid_utf8)},
          {"varying_files", array_of(files.varying, valid_utf8)},
          {"too_large_files", array_of(files.too_large, valid_utf8)}};
}

Json gate_json(const Comparison& comparison) {
  if (!comparison.plan.min_speedup) return {};
  const std::vector<const Arm*> below = comparison.below_the_gate();
  return {{"min_speedup", comparison.plan.min_speedup},
          {"met", comparison.exit_status() == 0},
          {"below", array_of(below, [](const Arm* arm) { return valid_utf8(arm->io); })}};
}

}  // namespace

Json json_of(const std::optional<Speedup>& speedup) {
  if (!speedup) return {{"estimate", nullptr}, {"low", nullptr}, {"high", nullptr}};
  return {{"estimate", speedup->estimate}, {"low", speedup->low}, {"high", speedup->high}};
}

Json result_of(const Comparison& comparison) {
  const Plan& plan = comparison.plan;
  const Explanation explanation = explain(comparison);
  const Storage storage = comparison.cache.storage.value_or(Storage{});
  const Profile profile = comparison.baseline().profile.value_or(Profile{});
  // A live profile is of one slice, which says nothing of the program's work as a whole.
  const Profile whole = plan.is_live() ? Profile{} : profile;
  const Arm* winner = comparison.winner();
  return {
      {"schema", kSchema},
      {"readshim", READSHIM_VERSION},
      {"kind", "compare"},
      {"version", READSHIM_VERSION},
      {"date", fmt::format("{:%Y-%m-%dT%H:%M:%SZ}", fmt::gmtime(comparison.date))},
      {"host", valid_utf8(comparison.host)},
      {"command", array_of(plan.command, valid_utf8)},
      {"user", plan.service.user ? Json(valid_utf8(plan.service.user->name)) : Json()},
      {"input", plan.input.is_given() ? Json(valid_utf8(plan.input.name)) : Json()},
      {"server", server_json(plan)},
      {"cache", kCacheStateNames[static_cast<size_t>(plan.cache)]},
      {"memory_cap_bytes", plan.memory_bytes},
      {"cache_files", comparison.cache.files},
      {"cache_bytes", comparison.cache.bytes},
      {"ranked_by", plan.is_live()      ? "read_throughput"
                    : plan.has_metric() ? "metric"
                                        : "wall_seconds"},
      {"higher_is_better", plan.higher_is_better},
      {"metric_unit", text_or_null(comparison.metric_unit())},
      {"sweep", text_or_null(plan.sweep_name)},
      {"rounds_needed", comparison.rounds_needed()},
      {"winner", winner != nullptr ? Json(valid_utf8(winner->io)) : Json()},
      {"assurances", plan.assurances.names()},
      {"compared", compared_json(comparison)},
      {"gate", gate_json(comparison)},
      {"conclusion", explanation.verdict},
      {"reasons", explanation.reasons},
      {"preload_line", explanation.preload_line.empty() ? Json() : Json(explanation.preload_line)},
      {"replay_commands", explanation.replay_commands.empty() ? Json() : Json(explanation.replay_commands)},
      {"warnings", array_of(explanation.warnings, [](const Finding& finding) { return json_of(finding); })},
      {"interrupted", comparison.interrupted_by != 0},
      {"seed", plan.seed},
      {"kernel", valid_utf8(comparison.kernel)},
      {"file_system", text_or_null(storage.file_system)},
      {"read_ahead_bytes", storage.read_ahead_bytes},
      {"bytes_per_fault", comparison.cache.bytes_per_fault},
      {"profile",
       {{"work_bytes", whole.work_bytes()},
        {"work_accuracy", whole.work_bytes() ? Json(name_of(whole.work_accuracy)) : Json()},
        {"mapped_bytes", profile.mapped_bytes},
        {"touched_bytes", whole.touched_bytes},
        {"touched_accuracy", whole.touched_bytes ? Json(name_of(whole.touched_accuracy)) : Json()}}},
      {"arms", array_of(comparison.arms, [&](const Arm& arm) { return arm_json(comparison, arm); })}};
}

}  // namespace readshim
