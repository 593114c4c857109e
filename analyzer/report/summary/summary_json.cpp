#include "analyzer/advice/findings.h"
#include "analyzer/analysis/tally/file_ledger.h"
#include "analyzer/report/data/codec.h"
#include "analyzer/report/summary/report_numbers.h"
#include "analyzer/report/summary/summary_data.h"
#include "analyzer/trace/names.h"

namespace readshim {
namespace {

void add_numbers(RowWriter& row, std::span<const ReportNumber> numbers, const Figures& figures,
                 const Summary& summary) {
  std::string_view open;
  for (const ReportNumber& number : numbers) {
    if (const std::string_view object = number.object != nullptr ? number.object : ""; object != open) {
      if (!open.empty()) row.close();
      if (!(open = object).empty()) row.open(object);
    }
    const Quantity figure = number.of(summary, figures);
    row.add(number.key, value_of(figure, number.unit));
    if (number.accuracy_key != nullptr) row.add(number.accuracy_key, accuracy_of(figure));
  }
  if (!open.empty()) row.close();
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
  row.add("backward", pattern.backward);
  const auto if_any = [](uint64_t count, uint64_t figure) {
    return count > 0 ? std::optional(figure) : std::nullopt;
  };
  row.add("run_bytes", if_any(pattern.short_runs, static_cast<uint64_t>(pattern.run_bytes())));
  row.add("stride_bytes", if_any(pattern.stride, pattern.stride));
  row.add("streams", if_any(pattern.streams, pattern.streams));
  if (of_reads) row.add("page_aligned", pattern.page_aligned);
  row.close();
}

Json first_touches_of(const Figures& figures, const Summary& summary) {
  if (summary.touch_timing.source == TouchTiming::Source::none || figures.mapped_bytes == 0) return nullptr;
  return {{"source", summary.touch_timing.source == TouchTiming::Source::faults ? "faults" : "samples"},
          {"count", figures.first_touches},
          {"timed_bytes", static_cast<uint64_t>(figures.timed_bytes)},
          {"some_lost", summary.touch_timing.missed > 0}};
}

void add_figures(RowWriter& row, const Figures& figures, const Summary& summary) {
  const auto fallback = [](const auto& entry) {
    return Json{{"reason", words_for(entry.first).id},
                {"calls", entry.second},
                {"meaning", words_for(entry.first).meaning}};
  };
  add_numbers(row, numbers_of_files(), figures, summary);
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

static Json attachment_json(const Attachment& attached) {
  return {{"pid", attached.pid},
          {"reads_by", text_or_null(attached.reads_by)},
          {"lost_events", attached.lost_events},
          {"unnamed_reads", attached.unnamed_reads},
          {"unnamed_bytes", attached.unnamed_bytes},
          {"doubtful_reads", attached.doubtful_reads},
          {"doubtful_bytes", attached.doubtful_bytes},
          {"ended", attached.has_ended}};
}

Json totals_of(const Summary& summary) {
  Json totals = figures_of(summary.totals, summary);
  for (Json& value : totals) {
    if (!summary.coverage.traced) value = nullptr;
  }
  totals["cache_need_is_growing"] = summary.cache_need.value ? Json(summary.cache_need_is_growing) : Json();
  JsonRow row;
  add_numbers(row, numbers_of_run(), summary.totals, summary);
  totals.update(Json::parse(row.finish()));
  return totals;
}

// The keys of `totals` whose figures may include what lies outside the window.
Json uncut_keys(const Summary& summary) {
  std::vector<std::string> keys{"peak_mappings", "peak_descriptors"};
  const auto add = [&](bool is_uncut, std::initializer_list<const char*> more) {
    if (is_uncut) append(keys, more);
  };
  add(summary.coverage.timeless_reads > 0,
      {"read_calls", "read_bytes", "rewritten_bytes", "read_seconds", "calls"});
  add(summary.totals.mapped_bytes > 0, {"mapped_bytes", "mapping_touched_bytes", "prefaulted_bytes"});
  add(summary.totals.mapped_bytes + summary.coverage.timeless_reads > 0,
      {"touched_bytes", "touched_max_bytes"});
  add(summary.totals.copies > 0, {"loaded_bytes", "load_seconds", "load_memory_bytes"});
  add(!summary.totals.read_ahead.is_empty(), {"read_ahead"});
  add(summary.used.swap_bytes.has_value(), {"swap_bytes"});
  add(summary.used.cap.has_value(), {"cap_peak_bytes"});
  return keys;
}

Json window_json(Window window) {
  return {{"from_seconds", window.from_ns / 1e9}, {"to_seconds", window.to_ns / 1e9}};
}

Json phase_json(const Phase& phase) {
  Json json = window_json(phase);
  json.update({{"read_bytes", phase.read_bytes},
               {"throughput_bytes_per_second", phase.throughput().value},
               {"throughput_accuracy", accuracy_of(phase.throughput())}});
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

void write_row(const Summary& summary, const FileSummary& file, RowWriter& row) {
  const auto hint = [](const auto& entry) {
    return Json{{"hint", entry.first},
                {"calls", entry.second.calls},
                {"overridden", entry.second.overridden},
                {"dropped", entry.second.dropped}};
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
  Json window = summary.scope.window ? window_json(*summary.scope.window) : Json();
  if (summary.scope.window) window["not_cut"] = uncut_keys(summary);
  std::string text =
      dump({{"schema", kSchema},
            {"readshim", READSHIM_VERSION},
            {"command", array_of(summary.run.command, valid_utf8)},
            {"policy", text_or_null(summary.run.policy_text)},
            {"hosts", array_of(summary.run.hosts, valid_utf8)},
            {"exit_status", summary.run.exit_status},
            {"complete", summary.coverage.is_complete()},
            {"dropped_calls", summary.coverage.dropped_calls},
            {"wall_seconds", summary.wall_seconds},
            {"via", summary.run.attachment     ? "attach"
                    : summary.run.is_by_ptrace ? "ptrace"
                                               : "preload"},
            {"attached", summary.run.attachment ? attachment_json(*summary.run.attachment) : Json()},
            {"window", window},
            {"phases", summary.phases ? array_of(*summary.phases, phase_json) : Json()},
            {"totals", totals_of(summary)},
            {"findings", Codec::write(map_to(find_findings(summary), remark_of))}},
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

}  // namespace readshim
