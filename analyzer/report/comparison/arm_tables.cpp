// The tables of a Result's arms.
#include "analyzer/compare/request_latency.h"
#include "analyzer/report/comparison/arm_figures.h"
#include "analyzer/report/comparison/explanation.h"
#include "analyzer/report/comparison/result_blocks.h"

namespace readshim {
namespace {

struct Line {
  std::string title;
  std::function<std::string(const ArmResult& arm)> text;
};

std::string verdict_text(const ArmResult& arm) {
  return std::string(arm.verdict ? name_of(*arm.verdict) : "-");
}
std::string ratio_text(const ArmResult& arm, const std::optional<Speedup>& ratio) {
  return ratio && !arm.is_baseline() ? in_words(*ratio) : "-";
}
std::string speedup_text(const ArmResult& arm) { return ratio_text(arm, arm.speedup); }

void add_metrics(const Result& result, std::vector<Line>& lines) {
  const auto title = [](const std::string& name, const std::string& unit) {
    return name + (unit.empty() ? "" : " (" + printable(unit) + ")") + ", median";
  };
  const auto median = [](const std::optional<Spread>& spread) {
    return spread ? units::number(spread->median) : "-";
  };
  if (result.ranked_by == Score::metric)
    lines.push_back(
        {title("metric", result.metric_unit), [=](const ArmResult& arm) { return median(arm.metric); }});
  const std::vector<MetricResult>& metrics = result.arms[0].metrics;
  for (size_t i = 1; i < metrics.size(); ++i) {
    lines.push_back({title(fmt::format("metric {}", i + 1), metrics[i].unit), [=](const ArmResult& arm) {
                       return i < arm.metrics.size() ? median(arm.metrics[i].spread) : "-";
                     }});
    lines.push_back({fmt::format("metric {}, {}", i + 1,
                                 metrics[i].higher_is_better ? "arm / baseline" : "baseline / arm"),
                     [=](const ArmResult& arm) {
                       return i < arm.metrics.size() ? ratio_text(arm, arm.metrics[i].speedup) : "-";
                     }});
  }
}

void add_latencies(std::vector<Line>& lines) {
  const auto of = [](const ArmResult& arm) { return arm.latency.value_or(LatencyResult{}); };
  lines.push_back({"requests", [=](const ArmResult& arm) { return units::count(of(arm).requests); }});
  for (size_t i = 0; i < kShownPercentiles.size(); ++i) {
    lines.push_back(
        {fmt::format("request p{}", kShownPercentiles[i]), [=](const ArmResult& arm) -> std::string {
           const std::optional<Speedup> time = of(arm).seconds[i];
           if (!time) return "-";
           return units::seconds(time->estimate) +
                  (time->low && time->high
                       ? fmt::format(" ({} to {})", units::seconds(*time->low), units::seconds(*time->high))
                       : "");
         }});
    lines.push_back({fmt::format("  speed-up of p{}", kShownPercentiles[i]),
                     [=](const ArmResult& arm) { return ratio_text(arm, of(arm).speedups[i]); }});
  }
}

bool is_shown(ArmFigure::Needs needs, const Result& result, const std::vector<ArmResult>& arms) {
  using enum ArmFigure::Needs;
  const auto reached_device = [](const ArmResult& arm) {
    return arm.figures[kDeviceBytesFigure].value > 0.0;
  };
  const Result::Server server = result.server.value_or(Result::Server{});
  return needs == nothing || (needs == ready && !server.ready.empty() && !server.load.empty()) ||
         (needs == standby && server.pid) ||
         (needs == cap && (result.conditions.memory_bytes || arms[0].conditions.memory_bytes)) ||
         (needs == replay && result.kind == Result::Kind::replay) ||
         (needs == estimate && result.ranked_by == Score::estimated_seconds) ||
         (needs == device && std::ranges::any_of(arms, reached_device));
}

std::vector<Line> lines_of(const Result& result, const std::vector<ArmResult>& arms) {
  using enum ArmFigure::Needs;
  const bool has_slices = result.runs_are_slices();
  std::vector<Line> lines{
      {"verdict", verdict_text},
      {result.ranked_by == Score::estimated_seconds ? "speed-up, estimated" : "speed-up", speedup_text}};
  if (arms[0].latency) add_latencies(lines);
  bool has_metrics = false;
  for (size_t i = 0; i < arm_figures().size(); ++i) {
    const ArmFigure& figure = arm_figures()[i];
    // They go between the times and what the kernel counted.
    if (figure.of_run != nullptr && figure.needs == nothing && !std::exchange(has_metrics, true))
      add_metrics(result, lines);
    const char* title = has_slices ? figure.slice_title : figure.title;
    if (title == nullptr || !is_shown(figure.needs, result, arms)) continue;
    lines.push_back({title, [&figure, i](const ArmResult& arm) {
                       return figure.needs == replay && arm.is_baseline()
                                  ? "-"
                                  : arm.figures[i].in_brief(figure.unit);
                     }});
  }
  if (!has_slices)
    lines.push_back({"same output", [](const ArmResult& arm) {
                       return !arm.same_output ? "unchecked" : *arm.same_output ? "yes" : "NO";
                     }});
  return lines;
}

}  // namespace

// A column for each arm while they fit a terminal, and a row for each beyond that.
Table arm_table(const Result& result, const std::vector<ArmResult>& arms) {
  constexpr size_t kMostColumns = 6;
  const std::vector<Line> lines = lines_of(result, arms);
  const bool by_column = arms.size() <= kMostColumns;
  Table table{{{"", false}}, std::vector<std::vector<Cell>>(by_column ? lines.size() : arms.size())};
  const auto add_title = [&](bool is_column, size_t index, const std::string& title) {
    is_column ? table.columns.push_back({title}) : table.rows[index].push_back({title});
  };
  for (size_t i = 0; i < lines.size(); ++i) add_title(!by_column, i, lines[i].title);
  for (size_t arm = 0; arm < arms.size(); ++arm) {
    add_title(by_column, arm, label_at(arms, arm));
    for (size_t i = 0; i < lines.size(); ++i)
      table.rows[by_column ? i : arm].push_back({lines[i].text(arms[arm])});
  }
  return table;
}

Table sweep_table(const Result& result) {
  Table table{{{result.swept->words.title}}, {}};
  for (const ArmResult& arm : result.arms) {
    if (table.rows.empty() || arm.is_baseline())
      table.rows.push_back({{result.swept->label(arm.conditions)}});
    if (table.rows.size() == 1) table.columns.push_back({excerpt(arm.title(), 40)});
    std::string device = arm.figures[kDeviceBytesFigure].in_brief(units::bytes);
    if (result.swept == &kDeviceCondition)
      device += " in " + arm.figures[kDeviceRequestsFigure].in_brief(units::whole);
    table.rows.back().push_back({arm.is_baseline() ? device
                                 : arm.speedup     ? speedup_text(arm) + ", " + device
                                                   : verdict_text(arm)});
  }
  for (auto& row : table.rows) row.resize(table.columns.size());
  return table;
}

}  // namespace readshim
