#include <utility>

#include "analyzer/advice/effect.h"
#include "analyzer/analysis/tally/file_ledger.h"
#include "analyzer/base/text.h"
#include "analyzer/report/data/json_rows.h"
#include "analyzer/report/summary/data_formats.h"
#include "analyzer/trace/names.h"

namespace readshim {
namespace {

void add_quantiles(RowWriter& row, const char* key, const Histogram& histogram,
                   std::optional<uint64_t> largest) {
  row.open(key);
  for (const auto& [name, q] : {std::pair{"p50", 0.5}, {"p95", 0.95}, {"p99", 0.99}})
    row.add(name, histogram.count() > 0 ? Json(histogram.quantile(q)) : Json());
  row.add("max", largest);
  row.close();
}

Json read_ahead_of(const ReadAheadFigures& ahead) {
  using enum abi::Mechanism;
  if (ahead.is_empty()) return nullptr;
  return {
      {"mechanism", std::array{"synchronous", "io_uring", "aio"}.at(static_cast<size_t>(ahead.mechanism()))},
      {"io_uring_bytes", ahead.bytes_by(io_uring)},
      {"aio_bytes", ahead.bytes_by(aio)},
      {"synchronous_bytes", ahead.bytes_by(waited)},
      {"unused_bytes", ahead.unused_bytes()},
      {"depth", ahead.depth}};
}

void add_pattern(RowWriter& row, const char* key, const Pattern& pattern, bool of_reads) {
  if (pattern.reads() == 0) return row.add(key, nullptr);
  row.open(key);
  row.add("kind", pattern.name());
  row.add("sequential", pattern.sequential);
  row.add("strided", pattern.strided);
  row.add("random", pattern.random);
  if (of_reads) row.add("page_aligned", pattern.page_aligned);
  row.close();
}

Json first_touches_of(const Figures& figures, const Summary& summary) {
  if (summary.touch_source == TouchSource::none || figures.mapped_bytes == 0) return nullptr;
  return {{"source", summary.touch_source == TouchSource::faults ? "faults" : "samples"},
          {"count", figures.first_touches},
          {"timed_bytes", static_cast<uint64_t>(figures.timed_bytes)},
          {"some_lost", summary.missed_touches > 0}};
}

void add_figures(RowWriter& row, const Figures& figures, const Summary& summary) {
  const auto fallback = [](const auto& entry) {
    return Json{{"reason", words_for(entry.first).id},
                {"calls", entry.second},
                {"meaning", words_for(entry.first).meaning}};
  };
  const Histogram& sizes = figures.request_bytes;
  row.add("read_calls", figures.read_calls);
  row.add("read_bytes", figures.read_bytes);
  row.add("rewritten_bytes", figures.rewritten_bytes);
  row.add("mapped_bytes", figures.mapped_bytes);
  row.add("touched_bytes", figures.touched_bytes);
  row.add("touched_accuracy", figures.touched_bytes ? Json(name_of(figures.touched_accuracy)) : Json());
  row.add("mapping_touched_bytes", figures.mapping_touched_bytes);
  row.add("prefaulted_bytes", figures.prefaulted_bytes);
  row.add("loaded_bytes", figures.loaded_bytes);
  row.add("load_seconds", figures.load_ns / 1e9);
  row.add("reread_bytes", figures.reread_bytes);
  row.add("throughput_bytes_per_second", summary.throughput(figures));
  row.add("read_seconds", figures.read_seconds());
  add_quantiles(
      row, "latency_ns", figures.latency_ns,
      figures.read_calls > 0 && figures.is_timed ? std::optional(figures.longest_read_ns) : std::nullopt);
  add_quantiles(row, "request_bytes", sizes,
                sizes.count() > 0 ? std::optional(sizes.largest()) : std::nullopt);
  add_pattern(row, "pattern", figures.pattern, true);
  add_pattern(row, "mapping_pattern", figures.mapping_pattern, false);
  row.add("first_touches", first_touches_of(figures, summary));
  row.add("read_ahead", read_ahead_of(figures.read_ahead));
  row.open("calls");
  for (const auto& [op, count] : figures.calls) row.add(name_of(op), count);
  row.close();
  row.add("fallbacks", array_of(figures.fallbacks, fallback));
}

Json figures_of(const Figures& figures, const Summary& summary) {
  JsonRow row;
  add_figures(row, figures, summary);
  return Json::parse(row.finish());
}

// The keys of `totals` whose figures may include what lies outside the window.
Json uncut_keys(const Summary& summary) {
  std::vector<std::string> keys{"peak_mappings", "peak_descriptors"};
  const auto add = [&](bool is_uncut, std::initializer_list<const char*> more) {
    if (is_uncut) keys.insert(keys.end(), more.begin(), more.end());
  };
  add(summary.timeless_reads > 0, {"read_calls", "read_bytes", "rewritten_bytes", "read_seconds", "calls"});
  add(summary.totals.mapped_bytes > 0, {"mapped_bytes", "mapping_touched_bytes", "prefaulted_bytes"});
  add(summary.totals.mapped_bytes + summary.timeless_reads > 0, {"touched_bytes"});
  add(summary.totals.loads > 0, {"loaded_bytes", "load_seconds", "load_memory_bytes"});
  add(!summary.totals.read_ahead.is_empty(), {"read_ahead"});
  add(summary.swap_bytes.has_value(), {"swap_bytes"});
  add(summary.cap.has_value(), {"cap_peak_bytes"});
  return keys;
}

Json window_json(Window window) {
  return {{"from_seconds", window.from_ns / 1e9}, {"to_seconds", window.to_ns / 1e9}};
}

Json phase_json(const Phase& phase) {
  Json json = window_json(phase);
  json.update({{"read_bytes", phase.read_bytes},
               {"throughput_bytes_per_second", phase.throughput()},
               {"throughput_accuracy", name_of(phase.accuracy())}});
  return json;
}

// An element a line.
class ArrayWriter {
 public:
  ArrayWriter(Output& output, const char* key) : output_(output) {
    output.write(std::string(",\n  \"") + key + "\": [");
  }
  void add(std::string_view element) {
    output_.write(std::exchange(is_empty_, false) ? "\n    " : ",\n    ");
    output_.write(element);
  }
  void end() { output_.write(is_empty_ ? "]" : "\n  ]"); }

 private:
  Output& output_;
  bool is_empty_ = true;
};

template <class Items, class Convert>
void write_array(Output& output, const char* key, const Items& items, Convert convert) {
  ArrayWriter array(output, key);
  for (const auto& item : items) array.add(dump(convert(item), -1));
  array.end();
}

}  // namespace

Json totals_of(const Summary& summary) {
  Json totals = figures_of(summary.totals, summary);
  for (Json& value : totals) {
    if (!summary.traced) value = nullptr;
  }
  const std::optional<CacheCurve>& curve = summary.cache_curve;
  const auto of_cap = [&](auto CapUsage::*figure) {
    return summary.cap ? Json((*summary.cap).*figure) : Json();
  };
  const auto of_whole_run = [&](const Json& figure) { return summary.is_cut_by_hand ? Json() : figure; };
  totals.update({{"throughput_accuracy",
                  summary.throughput(summary.totals) ? Json(name_of(summary.throughput_accuracy())) : Json()},
                 {"rewritten_share", rewritten_share(summary, mapping_work(summary))},
                 {"cache_need_bytes", curve ? Json(curve->need_bytes) : Json()},
                 {"cache_need_accuracy", curve ? Json(name_of(summary.cache_accuracy)) : Json()},
                 {"cache_mapping_bytes", curve ? Json(curve->mapping_bytes) : Json()},
                 {"device_bytes", summary.device_bytes},
                 {"unseen_bytes", of_whole_run(summary.unseen_bytes)},
                 {"read_amplification", summary.read_amplification()},
                 {"major_faults", summary.major_faults},
                 {"minor_faults", summary.minor_faults},
                 {"load_memory_bytes", summary.traced ? Json(summary.load_memory_bytes) : Json()},
                 {"swap_bytes", summary.swap_bytes},
                 {"memory_cap_bytes", of_cap(&CapUsage::cap_bytes)},
                 {"cap_peak_bytes", of_cap(&CapUsage::peak_bytes)},
                 {"refault_bytes", of_whole_run(of_cap(&CapUsage::refault_bytes))},
                 {"reclaimed_bytes", of_whole_run(of_cap(&CapUsage::reclaimed_bytes))},
                 {"peak_mappings", summary.peak_mappings},
                 {"max_map_count", summary.max_map_count},
                 {"peak_descriptors", summary.peak_descriptors},
                 {"descriptor_limit", summary.descriptor_limit}});
  return totals;
}

Json json_of(const Finding& finding) {
  return {{"id", finding.id},
          {"severity", name_of(finding.severity)},
          {"message", finding.message},
          {"command", finding.command.empty() ? Json() : Json(finding.command)}};
}

void write_row(const Summary& summary, const FileSummary& file, RowWriter& row) {
  const auto hint = [](const auto& entry) {
    return Json{
        {"hint", entry.first}, {"calls", entry.second.calls}, {"overridden", entry.second.overridden}};
  };
  row.add("path", valid_utf8(file.path));
  add_figures(row, file, summary);
  row.add("host", valid_utf8(file.host));
  row.add("other_names", array_of(file.other_names, valid_utf8));
  row.add("replaced", file.is_replaced);
  row.add("size", file.size);
  row.add("system", file.is_system);
  row.add("shared_memory", file.is_shared_memory);
  row.add("strategy", name_of(file.strategy));
  row.add("o_direct", file.opened_direct);
  row.open("resident_bytes");
  row.add("first_use", file.resident_at_first_use);
  row.add("end", file.resident_at_end);
  row.close();
  row.add("device_bytes_estimate", file.estimated_device_bytes());
  row.add("hints", array_of(file.hints, hint));
}

Json json_of(const Summary& summary, const Group& group) {
  Json json{{"name", valid_utf8(group.name)}, {"files", group.files}};
  json.update(figures_of(group, summary));
  json.update(
      {{"size", group.size}, {"system", group.is_system}, {"use", name_of(use_of(group, group.files))}});
  return json;
}

Json json_of(const ProcessSummary& process) {
  return {{"host", valid_utf8(process.host)},
          {"pid", process.pid},
          {"parent_pid", process.parent_pid},
          {"depth", process.depth},
          {"command", array_of(process.command, valid_utf8)},
          {"ending", name_of(process.ending)},
          {"read_calls", process.read_calls},
          {"read_bytes", process.read_bytes},
          {"rewritten_bytes", process.rewritten_bytes},
          {"read_seconds", process.read_seconds}};
}

Json json_of(const CallSite& site) {
  const auto frame_of = [](const SourceFrame& frame) {
    return Json{{"function", text_or_null(frame.function)},
                {"file", text_or_null(frame.file)},
                {"line", frame.line},
                {"module", text_or_null(frame.module)},
                {"offset", frame.offset},
                {"inlined", frame.inlined}};
  };
  return {{"read_calls", site.read_calls},
          {"read_bytes", site.read_bytes},
          {"read_seconds", site.read_ns / 1e9},
          {"mmap_calls", site.mmap_calls},
          {"mmap_bytes", site.mmap_bytes},
          {"faults", site.faults},
          {"frames", array_of(site.frames, frame_of)}};
}

void write_json(const Summary& summary, Output& output) {
  Json window = summary.window ? window_json(*summary.window) : Json();
  if (summary.window) window["not_cut"] = uncut_keys(summary);
  std::string text = dump(
      {{"schema", kSchema},
       {"readshim", READSHIM_VERSION},
       {"command", array_of(summary.command, valid_utf8)},
       {"policy", text_or_null(summary.policy_text)},
       {"hosts", array_of(summary.hosts, valid_utf8)},
       {"exit_status", summary.exit_status},
       {"complete", summary.complete()},
       {"dropped_calls", summary.dropped_calls},
       {"wall_seconds", summary.wall_seconds},
       {"via", summary.is_by_ptrace() ? "ptrace" : "preload"},
       {"window", window},
       {"phases", summary.phases ? array_of(*summary.phases, phase_json) : Json()},
       {"totals", totals_of(summary)},
       {"findings", array_of(summary.findings, [](const Finding& finding) { return json_of(finding); })}},
      2);
  text.resize(text.rfind("\n}"));
  output.write(text);
  if (summary.cache_curve) {
    write_array(output, "cache_curve", summary.cache_curve->points, [](CacheCurve::Point point) {
      return Json{{"cache_bytes", point.cache_bytes}, {"miss_bytes", point.miss_bytes}};
    });
  } else {
    output.write(",\n  \"cache_curve\": null");
  }
  write_array(output, "groups", summary.groups, [&](const Group& group) { return json_of(summary, group); });
  ArrayWriter files(output, "files");
  JsonRow row;
  for_each_file(summary, [&](const FileSummary& file) {
    write_row(summary, file, row);
    files.add(row.finish());
    return true;
  });
  files.end();
  write_array(output, "processes", summary.processes,
              [](const ProcessSummary& process) { return json_of(process); });
  write_array(output, "call_sites", summary.call_sites, [](const CallSite& site) { return json_of(site); });
  output.write("\n}\n");
}

std::string json_text(std::string_view bytes) { return dump(valid_utf8(bytes), -1); }

}  // namespace readshim
