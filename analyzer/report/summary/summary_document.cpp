#include "analyzer/report/summary/summary_document.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <utility>

#include "analyzer/advice/findings.h"
#include "analyzer/analysis/tally/call_sites.h"
#include "analyzer/analysis/views/timeline.h"
#include "analyzer/base/text.h"
#include "analyzer/base/units.h"
#include "analyzer/report/document/scale.h"
#include "analyzer/report/summary/summary_blocks.h"

namespace readshim {
namespace {

using units::bytes;
using units::ratio;

Document titled(const Summary& summary) { return {"report", shell_command(summary.run.command), {}}; }

void add_table(const Summary& summary, Grouping by, size_t rows, Document& document) {
  const Table table = by == Grouping::file      ? folded_file_table(summary, rows)
                      : by == Grouping::group   ? group_table(summary, rows)
                      : by == Grouping::process ? process_table(summary, rows)
                                                : site_table(summary, rows);
  if (!table.rows.empty()) {
    document.blocks.emplace_back(table);
  } else if (by == Grouping::site) {
    const std::string command = run_line(summary, {"--stacks"});
    document.blocks.emplace_back(
        Paragraph{"This trace has no call sites. To record them, run with --stacks."});
    if (!command.empty() && summary.coverage.traced) document.blocks.emplace_back(Code{command});
  }
}

std::string busiest_caller(const Summary& summary, bool by_faults) {
  if (summary.call_sites.empty() || by_faults != (summary.call_sites[0].faults > 0)) return "";
  const std::vector<SourceFrame> frames = telling_frames(summary.call_sites[0]);
  const auto named =
      std::ranges::find_if(frames, [](const SourceFrame& frame) { return frame.function.has_value(); });
  return fmt::format(" The {} is {}.", by_faults ? "code that faults most" : "busiest caller",
                     shorten(describe_frame(named != frames.end() ? *named : frames[0]), 200));
}

std::string reads_in_words(const Summary& summary, const Figures& hot) {
  return fmt::format(
      "{} of the bytes read: {} of {} on average.{}",
      units::percent(ratio(hot.read_bytes, summary.totals.read_bytes)),
      units::count(hot.read_calls, (hot.pattern.reads() > 0 ? hot.pattern.name() + " " : "") + "read"),
      bytes(hot.mean_read()), busiest_caller(summary, false));
}

// The hot file, its pattern and its caller, in a sentence or two.
std::string headline(const Summary& summary, Grouping by) {
  if (!summary.coverage.traced) return "The program was not traced, so its reads are unknown.";
  if (!summary.coverage.saw_any_reads() && summary.totals.mapped_bytes == 0)
    return "Its reads are unknown, and it maps no file.";
  if (summary.files.empty() || summary.totals.read_calls + summary.totals.mapped_bytes == 0)
    return "No read or mapping of a file was seen.";
  if (by == Grouping::group && !summary.groups.empty() && summary.groups[0].files > 1 &&
      !summary.uses_mappings()) {
    const Group& group = summary.groups[0];
    return fmt::format("The busiest group is {}: {}, with {}", excerpt(group.name, 300),
                       units::count(group.files, "file"), reads_in_words(summary, group));
  }
  const FileSummary& hot = summary.files[0];
  const std::string name = shorten(file_name(summary, hot), 300);
  if (hot.mapped_bytes > hot.read_bytes) {
    const Pattern& pattern = hot.mapping_pattern;
    return fmt::format(
        "The busiest file is {}, which the program maps: {} of it{}.{}", name, bytes(hot.mapped_bytes),
        pattern.reads() == 0 ? "" : ", first touched " + pattern.in_words(hot.mapping_touched_bytes.accuracy),
        busiest_caller(summary, true));
  }
  return fmt::format("The busiest file is {}, with {}", name, reads_in_words(summary, hot));
}

// Printable, with a '/' at its end. Empty if the program's files share no folder that is worth leaving out.
std::string shared_folder(const Summary& summary) {
  constexpr size_t kShortest = 12;
  std::optional<std::string_view> shared;
  for (const FileSummary& file : summary.files) {
    if (file.is_system || file.work() <= summary.totals.work() / 1000) continue;
    const std::string_view before = shared.value_or(file.path);
    shared =
        before.substr(0, static_cast<size_t>(std::ranges::mismatch(before, file.path).in1 - before.begin()));
  }
  const std::string_view folder = shared.value_or("").substr(0, shared.value_or("").rfind('/') + 1);
  return folder.size() >= kShortest && summary.run.hosts.size() <= 1 ? printable(folder) : "";
}

BarChart throughput_chart(const Summary& summary, const Timeline& timeline) {
  const double step = summary.wall_seconds / static_cast<double>(timeline.bytes.size());
  BarChart chart{
      summary.totals.timed_bytes > 0
          ? "Throughput: read calls in blue, and an estimate for first touches of mappings in orange"
      : summary.totals.mapped_bytes > 0 ? "Throughput of read calls, without mappings"
                                        : "Throughput",
      summary.scope.window ? "time, from the start of the window" : "time",
      "bytes a second",
      units::seconds,
      units::rate,
      {},
      {0}};
  for (const double read : timeline.bytes) {
    chart.values.push_back(ratio(read, step));
    chart.edges.push_back(step * static_cast<double>(chart.values.size()));
  }
  if (const double share =
          ratio(summary.totals.timed_bytes, summary.totals.touched_since_bytes().value_or(0));
      share > 0 && share < 0.95)
    chart.title += fmt::format(" (only the {} of them that have a time here)", units::percent(share));
  for (const double touched : timeline.touched_bytes) chart.on_top.push_back(ratio(touched, step));
  return chart;
}

BarChart histogram_chart(const Histogram& histogram, const std::string& title, const std::string& axis,
                         Unit unit) {
  const auto counts = histogram.by_power_of_two();
  const auto is_used = [](uint64_t count) { return count > 0; };
  const auto first = static_cast<size_t>(std::ranges::find_if(counts, is_used) - counts.begin());
  const auto end = static_cast<size_t>(counts.rend() - std::find_if(counts.rbegin(), counts.rend(), is_used));
  BarChart chart{
      title,
      axis,
      "reads",
      unit,
      [](double value) { return value < 10 ? units::number(value) : units::count(std::llround(value)); },
      {},
      {},
      true};
  const size_t last = std::min(counts.size(), end + 2);
  for (size_t power = first - std::min<size_t>(first, 2); power <= last; ++power) {
    chart.edges.push_back(std::exp2(static_cast<double>(power) - 1));  // zeros are drawn just below 1
    if (power < last) chart.values.push_back(static_cast<double>(counts[power]));
  }
  return chart;
}

// Null if there is none, or it is mostly of mappings, and so all but flat.
const CacheCurve* curve_to_show(const Summary& summary) {
  const std::optional<CacheCurve>& curve = summary.cache_curve;
  return curve && curve->need_bytes >= std::max(units::kMiB, 2 * curve->mapping_bytes + units::kMiB / 4)
             ? &*curve
             : nullptr;
}

SizeChart cache_chart(const CacheCurve& curve) {
  SizeChart chart{"What would miss a cache of each size, with no read-ahead",
                  "size of the cache (logarithmic; the dashed line is what is needed)",
                  "bytes that miss",
                  {{}}};
  for (const CacheCurve::Point point : curve.points)
    chart.lines[0].points.push_back(
        {static_cast<double>(point.cache_bytes), {"", {}, static_cast<double>(point.miss_bytes)}});
  chart.marked_size = static_cast<double>(curve.need_bytes);
  return chart;
}

// The end of the curve, and a few halvings before it.
Table cache_table(const CacheCurve& curve) {
  constexpr unsigned kHalvings = 5;
  Table table{{{"a cache of", false}}, {}};
  table.rows.emplace_back().push_back({"would miss"});
  const uint64_t largest = std::bit_ceil(curve.points.back().cache_bytes);
  for (uint64_t size = largest >> kHalvings; size <= largest; size *= 2) {
    if (const auto missed = curve.miss_bytes_at(size)) {
      table.columns.push_back({tick_label(bytes, static_cast<double>(size))});
      table.rows[0].push_back(
          {Amount(missed, curve.is_sampled ? Accuracy::estimate : Accuracy::exact).in_brief(bytes)});
    }
  }
  return table;
}

std::vector<double> coverage(const ByteSet& set, uint64_t size) {
  constexpr size_t kSlices = 400;
  std::vector<double> shares(kSlices);
  const double slice = static_cast<double>(size) / kSlices;
  set.for_each([&](uint64_t begin, uint64_t end) {
    const double from = ratio(std::min(begin, size), slice);
    const double to = ratio(std::min(end, size), slice);
    for (auto i = static_cast<size_t>(from); i < kSlices && static_cast<double>(i) < to; ++i) {
      shares[i] += std::min(to, static_cast<double>(i + 1)) - std::max(from, static_cast<double>(i));
    }
  });
  return shares;
}

void add_file_section(const Summary& summary, const Timeline::FileMap& map, Document& document) {
  const FileSummary& file = *map.file;
  const auto size = static_cast<double>(file.size);
  append(document.blocks, {Heading{file_name(summary, file)}, file_facts(file)});
  if (file.pattern.reads() > 0) {
    document.blocks.emplace_back(
        HeatMap{"Where and when it was read", summary.wall_seconds, size, Timeline::kColumns, map.reads});
  }
  if (file.timed_bytes > 0) {
    const std::string title = std::string("Where and when its mapping was first touched") +
                              (file.prefaults.empty() ? "" : " or prefaulted");
    document.blocks.emplace_back(
        HeatMap{title, summary.wall_seconds, size, Timeline::kColumns, map.touched_bytes, true});
  }
  Strip strip{file.touched_bytes.accuracy == Accuracy::exact
                  ? "Touched against mapped"
                  : fmt::format("Touched ({}) against mapped", name_of(file.touched_bytes.accuracy)),
              size,
              {{"mapped", coverage(file.mapped, file.size)}}};
  if (file.touched_bytes.value) strip.bands.emplace_back("touched", coverage(file.touched, file.size));
  document.blocks.emplace_back(strip);
}

FlameGraph flame_graph(const Summary& summary) {
  const bool by_reads = summary.call_sites[0].read_ns > 0;
  const bool by_faults = summary.call_sites[0].faults > 0;
  FlameGraph graph{by_reads    ? "Time in reads, by call stack (callers above)"
                   : by_faults ? "Bytes first touched in mappings, by the code that faulted (an estimate)"
                               : "Bytes mapped, by call stack (callers above)",
                   by_reads ? units::seconds : bytes,
                   {"all", 0, {}}};
  constexpr size_t kMostSites = 5000;
  for (const CallSite& site :
       std::span(summary.call_sites).first(std::min(kMostSites, summary.call_sites.size()))) {
    const double weight = by_reads    ? site.read_ns / 1e9
                          : by_faults ? site.fault_bytes
                                      : static_cast<double>(site.mmap_bytes);
    FlameGraph::Node* node = &graph.root;
    node->weight += weight;
    for (auto frame = site.frames.rbegin(); frame != site.frames.rend(); ++frame) {
      const std::string name = printable(frame->label());
      const auto child = std::ranges::find(node->children, name, &FlameGraph::Node::name);
      node = child != node->children.end() ? &*child
                                           : &node->children.emplace_back(FlameGraph::Node{name, 0, {}});
      node->weight += weight;
    }
  }
  return graph;
}

}  // namespace

Grouping fitting_grouping(const Summary& summary) {
  constexpr uint64_t kMany = 20;
  uint64_t files = 0;
  for (const Group& group : summary.groups) files += group.is_system ? 0 : group.files;
  const bool was_asked = summary.scope.grouped_by != GroupRule::By::use;
  return was_asked || files >= std::max(kMany, 2 * summary.groups.size()) ? Grouping::group : Grouping::file;
}

Document brief_document(const Summary& summary, size_t rows) {
  Document document = titled(summary);
  document.blocks.emplace_back(total_facts(summary, false));
  add_table(summary, fitting_grouping(summary), rows, document);
  if (!summary.call_sites.empty()) add_table(summary, Grouping::site, 1, document);
  // Every warning, but only the first piece of advice, and why that has no command.
  Findings findings = find_findings(summary);
  bool has_advice = false;
  std::erase_if(findings, [&](const Finding& finding) {
    const bool is_info = finding.severity() == Severity::info && finding.id != FindingId::piped_input;
    return (is_info || finding.is_ranked) && std::exchange(has_advice, true) && is_info;
  });
  document.blocks.emplace_back(FindingList{map_to(findings, remark_of)});
  return document;
}

Document full_document(const Summary& summary, Grouping by, size_t rows) {
  constexpr size_t kDetailed = 3;
  Document document = titled(summary);
  document.blocks.emplace_back(total_facts(summary, true));
  add_table(summary, by, rows, document);
  if (const CacheCurve* curve = curve_to_show(summary);
      curve != nullptr && (by == Grouping::file || by == Grouping::group))
    document.blocks.emplace_back(cache_table(*curve));
  for (const FileSummary& file :
       std::span(summary.files).first(std::min({rows, kDetailed, summary.files.size()}))) {
    if (by != Grouping::file || file.is_system || file.read_calls + file.mapped_bytes == 0) continue;
    append(document.blocks, {Heading{file_name(summary, file)}, file_facts(file)});
  }
  document.blocks.emplace_back(FindingList{map_to(find_findings(summary), remark_of)});
  return document;
}

Document page_document(const Summary& summary, Grouping by, size_t rows) {
  constexpr size_t kMostOtherRows = 200;
  const Timeline timeline = make_timeline(summary);
  Document document = titled(summary);
  auto& blocks = document.blocks;
  blocks = {FindingList{map_to(find_findings(summary), remark_of)}, Paragraph{headline(summary, by), true},
            Heading{"The run"}, total_facts(summary, true)};
  if (!summary.coverage.traced) return document;
  const Figures& totals = summary.totals;
  if (totals.latency_ns.count() + totals.first_touches > 0 && totals.is_timed)
    blocks.emplace_back(throughput_chart(summary, timeline));
  if (totals.request_bytes.count() > 0)
    blocks.emplace_back(histogram_chart(totals.request_bytes, "Request sizes", "bytes asked for", bytes));
  if (totals.latency_ns.count() > 0)
    blocks.emplace_back(
        histogram_chart(totals.latency_ns, "Read latency", "time in the call", units::nanoseconds));
  if (const CacheCurve* curve = curve_to_show(summary)) blocks.emplace_back(cache_chart(*curve));
  if (by == Grouping::group)
    append(blocks, {Heading{"Groups"}, group_table(summary, std::min(rows, kMostOtherRows))});
  append(blocks, {Heading{"Files"}, sortable_file_table(summary, rows), Heading{"Call sites"}});
  add_table(summary, Grouping::site, std::min<size_t>(rows, 15), document);
  if (!summary.call_sites.empty()) blocks.emplace_back(flame_graph(summary));
  for (const Timeline::FileMap& map : timeline.files) add_file_section(summary, map, document);
  if (summary.processes.size() > 1)
    append(blocks, {Heading{"Processes"}, process_table(summary, std::min(rows, kMostOtherRows))});
  name_folder_once(shared_folder(summary), document);
  return document;
}

}  // namespace readshim
