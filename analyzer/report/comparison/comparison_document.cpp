#include "analyzer/report/comparison/comparison_document.h"

#include <fmt/format.h>

#include <algorithm>

#include "analyzer/base/text.h"
#include "analyzer/base/units.h"
#include "analyzer/report/comparison/explanation.h"
#include "analyzer/report/comparison/tuning_blocks.h"
#include "analyzer/report/data/saved_result.h"
#include "analyzer/run/memory/page_cache.h"

namespace readshim {
namespace {

using units::bytes;
using units::nanoseconds;
using units::seconds;
using units::whole;

struct Measure {
  std::string title;
  std::function<std::string(Field arm)> text;
};

bool is_live(Field result) { return result["ranked_by"].bytes() == "read_throughput"; }
bool has_metric(Field result) { return result["ranked_by"].bytes() == "metric"; }
bool is_baseline(Field arm) { return arm["verdict"].bytes() == "baseline"; }

// A whole command would make a column too wide, so a long name is given once, and goes by a number elsewhere.
std::string label_at(const std::vector<Field>& arms, size_t index) {
  constexpr size_t kLongest = 40;
  const std::string name = arms[index]["io"].name();
  return name.size() <= kLongest ? name : fmt::format("arm {}", index);
}

// The figure at arm[key], or at arm[key][part].
Measure figure_at(const std::string& title, Unit unit, const char* key, const char* part = nullptr) {
  return {title, [=](Field arm) {
            return figure((part != nullptr ? arm[key][part] : arm[key]).number(), unit).text;
          }};
}

std::string speedup_text(Field arm) {
  const auto speedup = arm["speedup"].speedup();
  return speedup && !is_baseline(arm) ? describe(*speedup) : "-";
}

std::string throughput_text(Field arm) {
  const auto throughput = arm["throughput_bytes_per_second"].number();
  return throughput ? sign_of(arm["throughput_accuracy"].accuracy()) + units::rate(*throughput) : "-";
}

// The one figure of a result that can be negative.
std::string saved_text(Field arm) {
  const Json& saved = arm["saved_seconds"].json();
  if (!saved.is_number() || is_baseline(arm)) return "-";
  return (saved < 0 ? "-" : "") + seconds(std::abs(saved.get<double>()));
}

std::string with_unit(const std::string& title, Field unit) {
  return unit.name().empty() ? title : fmt::format("{} ({})", title, unit.name());
}

void add_metrics(Field result, std::vector<Measure>& all) {
  const std::vector<Field> metrics = result["arms"].items()[0]["metrics"].items();
  if (has_metric(result))
    all.push_back(figure_at(with_unit("metric", result["metric_unit"]) + ", median", units::number, "metric",
                            "median"));
  for (size_t i = 1; i < metrics.size(); ++i) {
    all.push_back(
        {with_unit(fmt::format("metric {}", i + 1), metrics[i]["unit"]) + ", median", [=](Field arm) {
           const std::vector<Field> own = arm["metrics"].items();
           return figure(i < own.size() ? own[i]["median"].number() : std::nullopt, units::number).text;
         }});
  }
}

std::vector<Measure> measures(Field result) {
  std::vector<Measure> all{{"verdict", [](Field arm) { return arm["verdict"].name(); }},
                           {"speed-up", speedup_text},
                           figure_at(is_live(result) ? "slices" : "runs", whole, "runs")};
  if (kind_of(result.json()) == "replay") {
    all.insert(all.begin() + 2,
               {{"time saved", saved_text}, {"whole program, estimated", [](Field arm) {
                                               const auto predicted = arm["predicted_speedup"].number();
                                               return predicted && !is_baseline(arm)
                                                          ? fmt::format("~{:.2f}x", *predicted)
                                                          : "-";
                                             }}});
  }
  if (is_live(result)) {
    all.insert(all.end(), {{"read rate, median", throughput_text},
                           figure_at(
                               "CPU for 1 GB", [](double each) { return seconds(each * 1e9); },
                               "cpu_seconds_per_byte")});
  } else {
    for (const char* part : {"median", "mean", "p95"})
      all.push_back(figure_at(fmt::format("time, {}", part), seconds, "wall_seconds", part));
    add_metrics(result, all);
    all.insert(
        all.end(),
        {figure_at("CPU time", seconds, "cpu_seconds"), figure_at("minor faults", whole, "minor_faults"),
         figure_at("major faults", whole, "major_faults"), figure_at("device bytes", bytes, "device_bytes"),
         figure_at("peak memory", bytes, "peak_memory_bytes")});
    if (result["memory_cap_bytes"]) {
      all.insert(all.end(), {figure_at("peak with cache", bytes, "cap_peak_bytes"),
                             figure_at("reclaimed", bytes, "reclaimed_bytes"),
                             figure_at("refaults", bytes, "refault_bytes")});
    }
    all.push_back({"throughput*", throughput_text});
  }
  all.insert(all.end(), {figure_at("read p50*", nanoseconds, "latency_ns", "p50"),
                         figure_at("read p99*", nanoseconds, "latency_ns", "p99"),
                         figure_at("rewritten*", units::percent, "rewritten_share")});
  if (is_live(result)) return all;
  all.push_back({"same output", [](Field arm) {
                   const auto same = arm["same_output"].flag();
                   return !same ? "unchecked" : *same ? "yes" : "NO";
                 }});
  return all;
}

// A column for each arm while they fit a terminal, and a row for each beyond that.
Table result_table(Field result) {
  constexpr size_t kMostColumns = 6;
  const std::vector<Measure> all = measures(result);
  const std::vector<Field> arms = result["arms"].items();
  Table table{{{"", false}}, {}};
  if (arms.size() <= kMostColumns) {
    for (size_t i = 0; i < arms.size(); ++i) table.columns.push_back({label_at(arms, i)});
    for (const Measure& measure : all) {
      table.rows.push_back({{measure.title}});
      for (const Field arm : arms) table.rows.back().push_back({measure.text(arm)});
    }
    return table;
  }
  for (const Measure& measure : all) table.columns.push_back({measure.title});
  for (const Field arm : arms) {
    table.rows.push_back({{label_at(arms, table.rows.size())}});
    for (const Measure& measure : all) table.rows.back().push_back({measure.text(arm)});
  }
  return table;
}

std::string origin_text(Field result) {
  std::string text = result["date"] ? result["date"].name() + " " : "";
  text += result["host"] ? fmt::format("on {} ", result["host"].name()) : "";
  return text +
         fmt::format("under Linux {}, by readshim {}", result["kernel"].name(), result["readshim"].name());
}

std::string cache_text(Field result) {
  std::string text = result["cache"].name();
  if (const auto files = result["cache_files"].number()) {
    text += fmt::format(": {}, {}", units::count(static_cast<uint64_t>(*files), "file"),
                        figure(result["cache_bytes"].number(), bytes).text);
  }
  if (result["file_system"]) text += " on " + result["file_system"].name();
  if (const auto size = result["read_ahead_bytes"].number()) text += ", read-ahead " + bytes(*size);
  if (const auto size = result["bytes_per_fault"].number())
    text += ", folios of " + describe_folios(static_cast<uint64_t>(*size));
  return text;
}

Facts conditions(Field result) {
  Facts facts{{{"made", origin_text(result)}, {"cache", cache_text(result)}}};
  const auto add = [&](const std::string& name, const std::string& text) {
    if (!text.empty()) facts.entries.emplace_back(name, text);
  };
  if (const auto cap = result["memory_cap_bytes"].number())
    add("memory cap", bytes(*cap) + ", with the page cache and no swap");
  if (const Field replayed = result["replayed"]) {
    const auto counted = [&](const char* key, const char* noun) {
      return units::count(static_cast<uint64_t>(replayed[key].number().value_or(0)), noun);
    };
    add("replayed",
        fmt::format("{} in {} of {}, by {}, from {}", figure(replayed["read_bytes"].number(), bytes).text,
                    counted("read_calls", "read"), counted("files", "file"), counted("threads", "thread"),
                    replayed["trace"].name()));
  }
  add("user", result["user"].name());
  add("load", result["server"]["load"].name());
  if (const Field input = result["input"])
    add("input", input.name().empty() ? "the file on standard input" : input.name());
  if (is_live(result)) {
    add("ranked by",
        fmt::format("the bytes that the server reads in a second, in slices of {}; the baseline is native",
                    figure(result["server"]["slice_seconds"].number(), seconds).text));
  }
  const std::vector<Field> arms = result["arms"].items();
  const std::vector<Field> metrics = arms[0]["metrics"].items();
  if (has_metric(result)) {
    add("ranked by",
        fmt::format("{} ({} is better)", metrics.empty() ? "a metric" : metrics[0]["pattern"].name(),
                    result["higher_is_better"].flag() == true ? "higher" : "lower"));
  }
  for (size_t i = 1; i < metrics.size(); ++i)
    add(fmt::format("metric {}", i + 1), metrics[i]["pattern"].name());
  for (size_t i = 0; i < arms.size(); ++i) {
    if (const std::string name = arms[i]["io"].name(); name != label_at(arms, i))
      add(label_at(arms, i), name);
  }
  for (size_t i = 0; i < arms.size(); ++i) {
    std::vector<std::string> matches;
    for (const Field metric : arms[i]["metrics"].items()) {
      if (metric["last_match"]) matches.push_back("'" + metric["last_match"].name() + "'");
    }
    if (!matches.empty()) add("last match", label_at(arms, i) + ": " + join(matches, ", "));
  }
  return facts;
}

std::map<double, double> scores_by_round(Field result, Field arm) {
  const std::string key = result["ranked_by"].bytes();
  std::map<double, double> scores;
  for (const Field sample : arm["samples"].items()) {
    const auto round = sample["round"].number();
    if (const auto score = sample[key.c_str()].number(); round && score) scores[*round] = *score;
  }
  return scores;
}

void add_charts(Field result, Document& document) {
  DotChart runs =
      is_live(result) ? DotChart{"Every timed slice, with the median", "bytes read a second", units::rate, {}}
      : has_metric(result) ? DotChart{"Every timed run, with the median", "the metric", units::number, {}}
                           : DotChart{"Every timed run, with the median", "wall time", seconds, {}};
  DotChart gains{"Speed-up in every round, with the estimate and its 95% interval",
                 "speed-up over the baseline (logarithmic)",
                 units::times,
                 {},
                 true};
  Curve curve{"Speed-up across the sweep", result["sweep"].name(), {}};
  const std::vector<Field> arms = result["arms"].items();
  const std::map<double, double> baseline = scores_by_round(result, arms[0]);
  const bool higher_is_better = result["higher_is_better"].flag() == true;
  for (const Field arm : arms) {
    const Field speedup = arm["speedup"];
    DotChart::Row row{label_at(arms, runs.rows.size()), {}};
    DotChart::Row gain{
        row.label, {}, speedup["estimate"].number(), speedup["low"].number(), speedup["high"].number()};
    for (const auto& [round, score] : scores_by_round(result, arm)) {
      row.dots.push_back(score);
      const auto theirs = baseline.find(round);
      if (theirs != baseline.end() && score > 0 && theirs->second > 0)
        gain.dots.push_back(higher_is_better ? score / theirs->second : theirs->second / score);
    }
    if (const auto spread = spread_of(row.dots)) row.centre = spread->median;
    runs.rows.push_back(row);
    if (!gain.centre || is_baseline(arm)) continue;
    gains.rows.push_back(gain);
    if (arm["sweep_value"])
      curve.points.push_back({arm["sweep_value"].name(), {}, gain.centre, gain.low, gain.high});
  }
  if (!gains.rows.empty()) document.blocks.emplace_back(gains);
  if (!curve.points.empty()) document.blocks.emplace_back(curve);
  document.blocks.emplace_back(runs);
}

std::vector<Block> words_of(Field result) {
  std::vector<Block> words{Paragraph{result["conclusion"].words(), true}};
  for (const Field reason : result["reasons"].items()) words.emplace_back(Paragraph{reason.words()});
  if (const Field line = result["preload_line"])
    words.insert(words.end(), {Paragraph{"To apply it:"}, Code{line.words()}});
  if (const Field line = result["replay_commands"])
    words.insert(words.end(), {Paragraph{"To estimate a real port to mmap:"}, Code{line.words()}});
  words.emplace_back(FindingList{result["warnings"].findings()});
  return words;
}

std::string footnote(Field result) {
  if (is_live(result)) return "* From one logged slice of each arm, before the timed ones.";
  return fmt::format(
      "* From one logged run of each arm, apart from the timed ones. Throughput is its bytes over the median "
      "time.{}",
      result["server"] ? " The time is the load's. The rest is the server's in that time, but its peak "
                         "memory is since its start."
                       : "");
}

// The part of a sweep of --memory that is at one cap, as if it were a result of its own.
Json result_at(const Json& all, const Json& size) {
  Json result = all;
  result.update(size);
  result["warnings"] = result["arms"] = Json::array();
  result.erase("preload_line");
  for (const Json& arm : all["arms"]) {
    if (Field(arm)["memory_cap_bytes"].number() == Field(size)["memory_cap_bytes"].number())
      result["arms"].push_back(arm);
  }
  return result;
}

std::vector<Block> memory_curves(Field result) {
  const std::string sizes = "memory cap (logarithmic)";
  SizeChart gains{
      "Speed-up over the untouched program under the same cap, with its 95% interval (dashed if it runs off "
      "the chart)",
      sizes,
      "speed-up (logarithmic)",
      {},
      true};
  SizeChart fetched{"Bytes from the device in a run", sizes, "median", {}};
  const auto add = [](SizeChart& chart, Field arm, const DotChart::Row& point) {
    const std::string name = arm["io"].name();
    if (std::ranges::count(chart.lines, name, &SizeChart::Line::label) == 0)
      chart.lines.push_back({name, {}});
    std::ranges::find(chart.lines, name, &SizeChart::Line::label)
        ->points.emplace_back(arm["memory_cap_bytes"].number().value_or(1), point);
  };
  for (const Field arm : result["arms"].items()) {
    const Field speedup = arm["speedup"];
    add(gains, arm,
        {"", {}, speedup["estimate"].number(), speedup["low"].number(), speedup["high"].number()});
    add(fetched, arm, {"", {}, arm["device_bytes"].number()});
  }
  return {gains, fetched};
}

// A row for each cap, and a column for each arm.
Table memory_table(Field result) {
  Table table{{{"cap"}}, {}};
  for (const Field arm : result["arms"].items()) {
    const std::string cap = figure(arm["memory_cap_bytes"].number(), bytes).text;
    const std::string name = shorten(arm["io"].name(), 40);
    if (table.rows.empty() || is_baseline(arm)) table.rows.push_back({{cap}});
    if (table.rows.size() == 1) table.columns.push_back({name});
    const std::string device = figure(arm["device_bytes"].number(), bytes).text;
    table.rows.back().push_back({is_baseline(arm)             ? device
                                 : arm["speedup"]["estimate"] ? speedup_text(arm) + ", " + device
                                                              : arm["verdict"].name()});
  }
  for (auto& row : table.rows) row.resize(table.columns.size());
  return table;
}

std::vector<Block> memory_sweep_blocks(const Json& json, bool as_page) {
  const Field all(json);
  std::vector<Block> overview = words_of(all);
  overview.insert(overview.begin() + 1,
                  {Paragraph{"Speed-ups, and bytes from the device:"}, memory_table(all)});
  std::vector<Block> blocks = as_page ? overview : std::vector<Block>();
  if (as_page) std::ranges::copy(memory_curves(all), std::back_inserter(blocks));
  Facts facts = conditions(all);
  std::erase_if(facts.entries, [](const auto& entry) { return entry.first == "last match"; });
  blocks.emplace_back(facts);
  for (const Json& size : json["memory_sweep"]) {
    const Json one = size.is_object() ? result_at(json, size) : Json();
    const Field result(one);
    if (result["arms"].items().empty()) continue;
    blocks.insert(blocks.end(), {Heading{"At " + figure(result["memory_cap_bytes"].number(), bytes).text},
                                 result_table(result)});
    blocks.emplace_back(Paragraph{result["conclusion"].words()});
    for (const Field reason : result["reasons"].items()) blocks.emplace_back(Paragraph{reason.words()});
  }
  blocks.emplace_back(Paragraph{footnote(all)});
  if (!as_page) blocks.emplace_back(Heading{"Across the sizes"});
  if (!as_page) blocks.insert(blocks.end(), overview.begin(), overview.end());
  return blocks;
}

}  // namespace

Document comparison_document(const Json& json, bool as_page) {
  const Field result(json);
  const std::string command = result["command"].command();
  if (!result["memory_sweep"].items().empty())
    return {kind_of(json), command, memory_sweep_blocks(json, as_page)};
  const std::vector<Block> words = words_of(result);
  Document document{kind_of(json), command, {}};
  const auto add = [&](const std::vector<Block>& blocks) {
    std::ranges::copy(blocks, std::back_inserter(document.blocks));
  };
  const bool is_tuning = document.kind == "tune";
  if (as_page) add(words);
  if (as_page && is_tuning) add(port_blocks(result));
  if (is_tuning) add(search_blocks(result));
  if (!is_tuning || result["arms"].items().size() > 1) {
    if (is_tuning) add({Heading{"The confirmation, on fresh runs"}});
    if (as_page) add_charts(result, document);
    add({conditions(result), result_table(result), Paragraph{footnote(result)}});
  }
  if (!as_page && is_tuning) add(port_blocks(result));
  if (!as_page) add(words);
  return document;
}

}  // namespace readshim
