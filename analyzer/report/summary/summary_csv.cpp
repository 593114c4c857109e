#include <fmt/format.h>

#include <algorithm>

#include "analyzer/analysis/tally/file_ledger.h"
#include "analyzer/base/text.h"
#include "analyzer/report/data/json_rows.h"
#include "analyzer/report/data/saved_result.h"
#include "analyzer/report/summary/data_formats.h"

namespace readshim {
namespace {

// Paths into JSON objects, such as "latency_ns/p50". Null is an empty field.
class Columns : public RowWriter {
 public:
  explicit Columns(const std::string& paths)
      : heading_(fmt::format("{}\n", paths)), paths_(split(paths, ',')), fields_(paths_.size()) {
    std::ranges::replace(heading_, '/', '_');
  }

  const std::string& heading() const { return heading_; }

  void add(std::string_view key, const Json& value) override {
    if (value.is_null()) return;
    if (value.is_structured()) {
      open(key);
      for (const auto& member : value.items()) add(member.key(), member.value());
      return close();
    }
    const auto found = std::ranges::find_if(paths_, [&](const std::string& path) {
      return path.size() == prefix_.size() + key.size() && path.ends_with(key) && path.starts_with(prefix_);
    });
    if (found == paths_.end()) return;
    std::string& field = fields_[static_cast<size_t>(found - paths_.begin())];
    if (!value.is_string()) return append_json(field, value);
    field = csv_text(unescape(value.get_ref<const std::string&>()));
  }
  void open(std::string_view key) override {
    prefix_sizes_.push_back(prefix_.size());
    prefix_.append(key).push_back('/');
  }
  void close() override {
    prefix_.resize(prefix_sizes_.back());
    prefix_sizes_.pop_back();
  }

  // Of what has been added since the last.
  std::string line() {
    std::string text;
    for (std::string& field : fields_) {
      text += field;
      text += ',';
      field.clear();
    }
    text.back() = '\n';
    return text;
  }

 private:
  std::string heading_;
  std::vector<std::string> paths_;
  std::vector<std::string> fields_;
  std::string prefix_;
  std::vector<size_t> prefix_sizes_;
};

template <class Items, class Convert>
std::string table(const std::string& paths, const Items& items, size_t rows, Convert convert) {
  Columns columns(paths);
  std::string text = columns.heading();
  for (size_t i = 0; i < std::min(rows, items.size()); ++i) {
    const Json& row = convert(items[i]);
    for (const auto& member : row.items()) columns.add(member.key(), member.value());
    text += columns.line();
  }
  return text;
}

// The totals, then the groups, the files and the findings.
std::string diff_csv(const Json& diff) {
  std::vector<Json> rows;
  const auto add = [&](const char* kind, const Json& name, const std::string& figure, const Json& change) {
    if (!change.is_object()) return;
    rows.push_back(change);
    rows.back().update({{"kind", kind}, {"name", name}, {"figure", figure}});
  };
  for (const auto& [figure, change] : diff.at("totals").items()) add("total", {}, figure, change);
  for (const auto& [kind, list, name] : {std::tuple{"group", "groups", "name"}, {"file", "files", "path"}}) {
    for (const Field row : Field(diff)[list].items()) {
      for (const auto& [figure, change] : row.json().items()) add(kind, row[name].json(), figure, change);
    }
  }
  for (const auto& [list, is_new] : {std::pair{"added", 1}, {"removed", 0}}) {
    for (const Field finding : Field(diff)["findings"][list].items())
      add("finding", finding["id"].json(), "raised", {{"old", 1 - is_new}, {"new", is_new}});
  }
  return table("kind,name,figure,old,new,growth", rows, SIZE_MAX, std::identity());
}

Json process_row(const ProcessSummary& process) {
  Json row = json_of(process);
  row["command"] = valid_utf8(shell_command(process.command));
  return row;
}

Json site_row(const CallSite& site) {
  Json row = json_of(site);
  row["stack"] = valid_utf8(fold_stack(site.frames));
  return row;
}

}  // namespace

std::string csv_text(std::string_view bytes) {
  std::string text = printable(bytes);
  if (!text.empty() && std::string_view("=+-@'").find(text[0]) != std::string_view::npos)
    text.insert(text.begin(), '\'');
  // Some locales split fields at semicolons.
  if (text.find_first_of(",;\"") == std::string::npos) return text;
  std::string quoted = "\"";
  for (const char c : text) quoted.append(c == '"' ? 2 : 1, c);
  return quoted + "\"";
}

void write_csv(const Summary& summary, Grouping by, size_t rows, Output& output) {
  const std::string figures =
      "read_calls,read_bytes,rewritten_bytes,mapped_bytes,touched_bytes,touched_accuracy,prefaulted_bytes,"
      "reread_bytes,read_seconds,latency_ns/p50,latency_ns/p95,latency_ns/p99,latency_ns/max,"
      "request_bytes/p50,pattern/kind,";
  if (by == Grouping::process) {
    return output.write(
        table("host,pid,parent_pid,depth,command,ending,read_calls,read_bytes,rewritten_bytes,read_seconds",
              summary.processes, rows, process_row));
  }
  if (by == Grouping::site) {
    return output.write(table("read_calls,read_bytes,read_seconds,mmap_calls,mmap_bytes,stack,faults",
                              summary.call_sites, rows, site_row));
  }
  if (by == Grouping::group) {
    return output.write(table("name,files," + figures + "size,system,use,throughput_bytes_per_second",
                              summary.groups, rows,
                              [&](const Group& group) { return json_of(summary, group); }));
  }
  Columns columns("path," + figures +
                  "fallback_calls,size,resident_bytes/first_use,resident_bytes/end,strategy,o_direct,"
                  "system,host,loaded_bytes,mapping_pattern/kind");
  output.write(columns.heading());
  for_each_file(summary, [&](const FileSummary& file) {
    uint64_t fallbacks = 0;
    for (const auto& [reason, calls] : file.fallbacks) fallbacks += calls;
    write_row(summary, file, columns);
    columns.add("fallback_calls", fallbacks);
    output.write(columns.line());
    return --rows > 0;
  });
}

std::string render_csv(const Json& result) {
  if (kind_of(result) == "diff") return diff_csv(result);
  const std::vector<Json> arms = result.at("arms");
  std::string columns =
      "io,verdict,runs,wall_seconds/median,wall_seconds/mean,wall_seconds/p95,"
      "speedup/estimate,speedup/low,speedup/high,metric/median,metric/mean,metric/p95,"
      "throughput_bytes_per_second,cpu_seconds,minor_faults,major_faults,device_bytes,peak_memory_bytes,"
      "latency_ns/p50,latency_ns/p95,latency_ns/p99,rewritten_share,same_output,throughput_accuracy,"
      "cpu_seconds_per_byte,memory_cap_bytes,refault_bytes,reclaimed_bytes,cap_peak_bytes";
  for (size_t i = 1; i < Field(arms[0])["metrics"].items().size(); ++i)
    columns += fmt::format(",metrics/{0}/pattern,metrics/{0}/median,metrics/{0}/mean,metrics/{0}/p95", i);
  if (kind_of(result) == "replay") columns += ",saved_seconds,predicted_speedup";
  return table(columns, arms, SIZE_MAX, std::identity());
}

}  // namespace readshim
