// The charts of a Result.
#include <map>

#include "analyzer/report/comparison/result_blocks.h"

namespace readshim {
namespace {

std::map<size_t, double> scores_by_round(const ArmResult& arm) {
  std::map<size_t, double> scores;
  for (const Sample& sample : arm.samples) scores[sample.round] = sample.score;
  return scores;
}

DotChart::Row speedup_row(const std::string& label, const std::optional<Speedup>& speedup) {
  return speedup ? DotChart::Row{label, {}, speedup->estimate, speedup->low, speedup->high}
                 : DotChart::Row{label, {}};
}

}  // namespace

std::vector<Block> run_charts(const Result& result) {
  DotChart runs = std::array{
      DotChart{"Every timed run, with the median", "wall time", units::seconds, {}},
      DotChart{"Every timed run, with the median", "the metric", units::number, {}},
      DotChart{"Every timed slice, with the median", "bytes read a second", units::rate, {}},
      DotChart{
          "Every run's estimated time on the device, with the median", "estimated time", units::seconds, {}},
      DotChart{"Every timed slice, with the median", "bytes for each second in reads", units::rate, {}},
      DotChart{"The ranking percentile in every timed slice, with the median",
               "latency of a request",
               units::seconds,
               {}},
      DotChart{"Every timed start, with the median",
               "time until ready",
               units::seconds,
               {}}}[static_cast<size_t>(result.ranked_by)];
  DotChart gains{
      "Speed-up in every round, with the estimate and its 95% interval (dashed if it runs off the chart)",
      fmt::format("{}speed-up over the baseline (logarithmic)",
                  result.ranked_by == Score::estimated_seconds ? "estimated " : ""),
      units::times,
      {},
      true};
  Curve curve{"Speed-up across the sweep", printable(result.sweep), {}};
  const std::map<size_t, double> baseline = scores_by_round(result.arms[0]);
  for (const ArmResult& arm : result.arms) {
    DotChart::Row row{label_at(result.arms, runs.rows.size()), {}};
    if (arm.speedup && arm.speedup->is_bound()) row.label += " (cut short)";
    DotChart::Row gain = speedup_row(row.label, arm.speedup);
    for (const auto& [round, score] : scores_by_round(arm)) {
      if (score > 0 || result.ranked_by != Score::request_latency) row.dots.push_back(score);
      if (const auto theirs = baseline.find(round);
          theirs != baseline.end() && score > 0 && theirs->second > 0)
        gain.dots.push_back(result.higher_is_better ? score / theirs->second : theirs->second / score);
    }
    if (const auto spread = spread_of(row.dots)) row.centre = spread->median;
    runs.rows.push_back(row);
    if (!arm.speedup || arm.is_baseline()) continue;
    gains.rows.push_back(gain);
    if (!arm.sweep_value.empty())
      curve.points.push_back(speedup_row(
          printable(arm.sweep_value) + (arm.speedup->is_bound() ? " (at most)" : ""), arm.speedup));
  }
  std::vector<Block> charts;
  if (!gains.rows.empty()) charts.emplace_back(gains);
  if (!curve.points.empty()) charts.emplace_back(curve);
  for (size_t i = 0; i < result.arms.size(); ++i) {
    const LatencyResult latency = result.arms[i].latency.value_or(LatencyResult{});
    if (latency.requests > 0 && latency.edges.size() == latency.counts.size() + 1 && latency.edges[0] > 0 &&
        std::ranges::is_sorted(latency.edges))
      charts.emplace_back(BarChart{"The latencies of requests under " + label_at(result.arms, i),
                                   "latency (logarithmic)", "requests", units::seconds, units::whole,
                                   latency.counts, latency.edges, true});
  }
  charts.emplace_back(runs);
  return charts;
}

std::vector<Block> memory_charts(const Result& result) {
  const std::string sizes = "memory cap (logarithmic)";
  SizeChart gains{
      "Speed-up over the untouched program under the same cap, with its 95% interval (dashed if it runs off "
      "the chart, as for runs that were cut short, whose point is an upper bound)",
      sizes,
      result.ranked_by == Score::estimated_seconds ? "estimated speed-up (logarithmic)"
                                                   : "speed-up (logarithmic)",
      {},
      true};
  SizeChart fetched{"Bytes from the device in a run", sizes, "median", {}};
  for (const ArmResult& arm : result.arms) {
    const std::string name = printable(arm.title());
    for (const auto& [chart, point] : {std::pair{&gains, speedup_row("", arm.speedup)},
                                       {&fetched, {"", {}, arm.figures[kDeviceBytesFigure].value}}}) {
      if (std::ranges::count(chart->lines, name, &SizeChart::Line::label) == 0)
        chart->lines.push_back({name, {}});
      std::ranges::find(chart->lines, name, &SizeChart::Line::label)
          ->points.emplace_back(arm.conditions.memory_bytes.value_or(1), point);
    }
  }
  return {gains, fetched};
}

}  // namespace readshim
