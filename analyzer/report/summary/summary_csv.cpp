#include "analyzer/analysis/tally/file_ledger.h"
#include "analyzer/report/data/csv.h"
#include "analyzer/report/summary/summary_data.h"

namespace readshim {
namespace {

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

void write_csv(const Summary& summary, Grouping by, size_t rows, Output& output) {
  const std::string figures =
      "read_calls,read_bytes,rewritten_bytes,mapped_bytes,touched_bytes,touched_accuracy,prefaulted_bytes,"
      "reread_bytes,read_seconds,latency_ns/p50,latency_ns/p95,latency_ns/p99,latency_ns/max,"
      "request_bytes/p50,pattern/kind,";
  if (by == Grouping::process) {
    return output.write(csv_table(
        "host,pid,parent_pid,depth,command,ending,read_calls,read_bytes,rewritten_bytes,read_seconds",
        summary.processes, rows, process_row));
  }
  if (by == Grouping::site) {
    return output.write(csv_table("read_calls,read_bytes,read_seconds,mmap_calls,mmap_bytes,stack,faults",
                                  summary.call_sites, rows, site_row));
  }
  if (by == Grouping::group) {
    return output.write(csv_table("name,files," + figures + "size,system,use,throughput_bytes_per_second",
                                  summary.groups, rows,
                                  [&](const Group& group) { return json_of(summary, group); }));
  }
  CsvRow columns("path," + figures +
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

}  // namespace readshim
