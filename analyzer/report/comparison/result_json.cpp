// The JSON of a Result, in both directions, and its CSV.
#include "analyzer/compare/request_latency.h"
#include "analyzer/report/comparison/result.h"
#include "analyzer/report/data/codec.h"
#include "analyzer/report/data/csv.h"
#include "analyzer/report/summary/summary_data.h"

namespace readshim {
namespace {

// An object whose members are all null if there is no value.
void describe_spread(Codec io, std::optional<Spread>& spread) {
  const auto part = [&](const char* key, double Spread::*member) {
    std::optional<double> value = spread ? std::optional((*spread).*member) : std::nullopt;
    io(key, value);
    if (!value) return;
    if (!spread) spread.emplace();
    (*spread).*member = *value;
  };
  part("median", &Spread::median);
  part("mean", &Spread::mean);
  part("p95", &Spread::p95);
}

void describe_speedup(Codec io, std::optional<Speedup>& speedup) {
  Speedup parts = speedup.value_or(Speedup{});
  std::optional<double> estimate = speedup ? std::optional(parts.estimate) : std::nullopt;
  io("estimate", estimate);
  MEMBERS(parts, low, high);
  if (estimate) speedup = {*estimate, parts.low, parts.high};
}

void describe_device(Codec io, Device& device) {
  MEMBERS(device, iops, bandwidth, latency_seconds, read_ahead_bytes);
  io.choice<Device::How>("how", device.how, Device::kHowNames);
}

void describe_conditions(Codec io, Conditions& conditions) {
  io.choice<CacheState>(kCacheCondition.key, conditions.cache, kCacheStateNames);
  io(kMemoryCondition.key, conditions.memory_bytes);
  Device& device = conditions.device;
  if (const Codec part = io[kDeviceCondition.key];
      io.is_reading() ? part.json().is_object() : device.is_given())
    describe_device(part, device);
}

void describe_figures(Codec io, std::vector<Quantity>& figures, bool of_one_run) {
  for (size_t i = 0; i < figures.size(); ++i) {
    const ArmFigure& figure = arm_figures()[i];
    if (!of_one_run || figure.of_run != nullptr)
      io.figure(figure.key, figures[i], figure.unit, figure.accuracy_key, figure.is_signed);
  }
}

}  // namespace

// Codec finds these by their argument, so they cannot be in the unnamed namespace.

static void describe(Codec io, SampleResult& sample) {
  MEMBERS(sample, round, order, was_cut_short);
  io("wall_seconds", sample.usage.wall_seconds);
  io("exit_status", sample.usage.exit_status);
  describe_figures(io, sample.figures, true);
  std::vector<double> values = map_to(sample.metrics, &Reading::value);
  std::optional<double> metric = values.empty() ? std::nullopt : std::optional(values[0]);
  std::string text = values.empty() ? "" : sample.metrics[0].text;
  io("metric", metric);
  io("metric_text", text);
  io("metrics", values);
  sample.score =
      sample.slice
          ? sample.score
          : metric.value_or(sample.figures[kEstimatedSecondsFigure].value_or(sample.usage.wall_seconds));
  if (!sample.slice && !io.is_reading()) return;
  ReadCounts reads = sample.slice.value_or(ReadCounts{});
  io("read_throughput", sample.read_throughput);
  // That was once the only score of a slice.
  if (io.is_reading() && sample.read_throughput > 0) sample.score = sample.read_throughput;
  io("score", sample.score);
  io("read_calls", reads.calls);
  io("read_bytes", reads.bytes);
  io("rewritten_bytes", reads.rewritten_bytes);
}

static void describe(Codec io, MetricResult& metric) {
  io("pattern", metric.pattern);
  describe_spread(io, metric.spread);
  MEMBERS(metric, unit, last_match, higher_is_better);
  describe_speedup(io["speedup"], metric.speedup);
}

static void describe(Codec io, LatencyResult& latency) {
  io("requests", latency.requests);
  for (size_t i = 0; i < kShownPercentiles.size(); ++i) {
    const std::string key = fmt::format("p{}", kShownPercentiles[i]);
    std::optional<double> seconds =
        latency.seconds[i] ? std::optional(latency.seconds[i]->estimate) : std::nullopt;
    io(key, seconds);
    describe_speedup(io["intervals"][key], latency.seconds[i]);
    describe_speedup(io["speedups"][key], latency.speedups[i]);
  }
  io("histogram/edges", latency.edges);
  io("histogram/counts", latency.counts);
}

static void describe(Codec io, ArmResult& arm) {
  io("io", arm.io);
  io("name", arm.name);
  describe_conditions(io, arm.conditions);
  io.choice<Verdict>("verdict", arm.verdict, kVerdictNames);
  describe_speedup(io["speedup"], arm.speedup);
  describe_figures(io, arm.figures, false);
  describe_spread(io["metric"], arm.metric);
  MEMBERS(arm, metrics, same_output, stopped_early, sweep_value);
  io("request_latency", arm.latency);
  describe_speedup(io["cpu_speedup"], arm.cpu_speedup);
  io.words("reason", arm.reason);
  io.words("why_tried", arm.why_tried);
  io("samples", arm.samples);
}

static void describe(Codec io, Gate& gate) {
  io("min_speedup", gate.min_speedup);
  io("met", gate.is_met);
  io("below", gate.below);
}

static void describe(Codec io, Conclusion& conclusion) {
  describe_conditions(io, conclusion.conditions);
  io("winner", conclusion.winner);
  io.words("conclusion", conclusion.sentence);
  io.words("reasons", conclusion.reasons);
  io.words("preload_line", conclusion.preload_line);
  io("gate", conclusion.gate);
}

static void describe(Codec io, WinnerChange& change) {
  MEMBERS(change, below_bytes, above_bytes, below_value, above_value, below, above);
  io("clear", change.is_clear);
}

static void describe(Codec io, GroupResult& group) {
  if (group.profile) io.json() = json_of(*group.profile, group);
  MEMBERS(group, files, read_calls, read_bytes, mapped_bytes);
  io("read_seconds", group.seconds_in_reads.value);
  io("throughput_bytes_per_second", group.throughput.value);
  MEMBERS(group, use, glob, rule);
  describe_speedup(io["adds"], group.adds);
  io.words("port", group.port);
}

static void describe(Codec io, TrialResult& trial) {
  MEMBERS(trial, stage, io, group, runs, speedup, outcome);
  io.words("reason", trial.reason);
}

static void describe(Codec io, Survey::LeftOut& one) { MEMBERS(one, path, reason, read_calls, read_bytes); }

static void describe(Codec io, Replayed& replayed) {
  MEMBERS(replayed, trace, traced_seconds, logging_seconds, files, threads, read_calls, read_bytes, depth,
          touches, touched_bytes, touch_reads, warmed_bytes, left_out_share, left_out);
}

static void describe(Codec io, Result::Server& server) {
  MEMBERS(server, load, ready, warm_load, stop, slice_seconds, pid, ready_seconds, latencies, percentile);
}

static void describe(Codec io, Result& result) {
  io.header(result.version);
  io.choice<Result::Kind>("kind", result.kind, Result::kKindNames);
  MEMBERS(result, version, date, host, kernel, command, user, input, server, assurances, seed, cache_files,
          cache_bytes, file_system, read_ahead_bytes, bytes_per_fault);
  io.choice<Score>("ranked_by", result.ranked_by, kScoreNames);
  MEMBERS(result, higher_is_better, metric_unit, sweep);
  describe(io, static_cast<Conclusion&>(result));
  io("margin", result.margin);
  io("rounds_needed", result.rounds_needed);
  io("compared/stdout", result.compared.standard_output);
  io("compared/check", result.compared.check);
  io("compared/files", result.compared.compared);
  io("compared/varying_files", result.compared.varying);
  io("compared/too_large_files", result.compared.too_large);
  io.words("replay_commands", result.replay_commands);
  io.words("own_setting", result.own_setting);
  io.words("own_setting_command", result.own_setting_command);
  io("warnings", result.warnings);
  io("interrupted", result.was_interrupted);
  io.figure("profile/work_bytes", result.work_bytes, units::bytes, "profile/work_accuracy");
  io.figure("profile/mapped_bytes", result.mapped_bytes, units::bytes);
  io.figure("profile/touched_bytes", result.touched_bytes, units::bytes, "profile/touched_accuracy");
  // Release 0.1 gave the cache state only for the whole result.
  const auto describe_part = [&](Codec part_io, auto& part) {
    if (io.is_reading()) part.conditions = result.conditions;
    describe(part_io, part);
  };
  io["arms"].each(result.arms, describe_part);
  for (const Condition* condition : kConditions) {
    const std::string key = fmt::format("{}_sweep", condition->option);
    if (result.swept != condition && io.json().value(key, Json()).empty()) continue;
    result.swept = condition;
    io[condition->key].json() = nullptr;
    io[key].each(result.by_value, describe_part);
    io("winner_changes", result.winner_changes);
  }
  if (result.kind == Result::Kind::replay) io("replayed", result.replayed);
  if (result.kind != Result::Kind::tune) return;
  io("confirmed", result.is_confirmed);
  MEMBERS(result, best_so_far, groups, search);
}

Json json_of(const Result& result) { return Codec::write(result); }
Result read_result(const Json& json) { return Codec::read<Result>(json); }

std::string csv_of(const Result& result) {
  // Released columns keep their places. Any other figure of the table follows them.
  std::string columns =
      "io,verdict,runs,wall_seconds/median,wall_seconds/mean,wall_seconds/p95,"
      "speedup/estimate,speedup/low,speedup/high,metric/median,metric/mean,metric/p95,"
      "throughput_bytes_per_second,cpu_seconds,minor_faults,major_faults,device_bytes,peak_memory_bytes,"
      "latency_ns/p50,latency_ns/p95,latency_ns/p99,rewritten_share,same_output,throughput_accuracy,"
      "cpu_seconds_per_byte,memory_cap_bytes,refault_bytes,reclaimed_bytes,cap_peak_bytes";
  for (size_t i = 1; i < result.arms.at(0).metrics.size(); ++i)
    columns += fmt::format(",metrics/{0}/pattern,metrics/{0}/median,metrics/{0}/mean,metrics/{0}/p95", i);
  const bool is_replay = result.kind == Result::Kind::replay;
  columns += is_replay ? ",saved_seconds,predicted_speedup,cache" : ",cache";
  for (const ArmFigure& figure : arm_figures()) {
    if ((is_replay || figure.needs != ArmFigure::Needs::replay) &&
        std::ranges::count(split(columns, ','), figure.key) == 0)
      columns += fmt::format(",{}", figure.key);
  }
  columns += ",device/iops,device/bandwidth,device/latency_seconds,device/read_ahead_bytes,device/how,name";
  if (result.arms[0].latency) columns += ",request_latency/p50,request_latency/p95,request_latency/p99";
  columns += ",wall_seconds_accuracy,private_memory_accuracy,shared_memory_accuracy";
  return csv_table(columns, result.arms, SIZE_MAX, Codec::write<ArmResult>);
}

}  // namespace readshim
