#include <algorithm>

#include "analyzer/cli/commands.h"
#include "analyzer/cli/open_trace.h"
#include "analyzer/cli/shared_options.h"
#include "analyzer/report/export/exports.h"

namespace readshim {
namespace {

int export_calls(const CommandLine& line) {
  if (!line.has("format")) fail("export needs --format; use csv, jsonl, perfetto, fio or folded");
  const Exporter& exporter = exporters()[line.choice<size_t>("format")];
  const Selection selection = selection_of(line);
  Output output(line.text("output"), line.has("force"));
  ExportJob job{open_trace(line.trace()), selection, output};
  const Trace& trace = job.trace;
  std::vector<std::string>& warnings = job.warnings;
  for (const std::string& problem : trace.problems) warnings.push_back("the trace is incomplete: " + problem);
  if (trace.images.empty())
    warnings.emplace_back("no process was traced, so there are no calls; see readshim report");
  if (std::ranges::any_of(trace.images, [](const Image& image) {
        return !image.tallies.empty() || image.header.lost_calls > 0;
      })) {
    warnings.emplace_back("some calls were only counted, and are left out; see --log and --max-trace");
  }
  if (std::ranges::any_of(trace.images,
                          [](const Image& image) { return (image.header.gaps & abi::kByPtrace) != 0; }))
    warnings.emplace_back("the trace was taken by ptrace, so its times are inflated");
  exporter.write(job);
  output.commit();
  for (const std::string& warning : warnings) fmt::print(stderr, "readshim: {}\n", warning);
  return 0;
}

}  // namespace

Command export_command() {
  static const auto kNames = map_to(exporters(), &Exporter::name);
  return {{"export", "Hand a trace's calls to another tool", "--format FORMAT [TRACE]", false,
           with_selection_options({{"format", "FORMAT", "csv, jsonl, perfetto, fio or folded", kNames},
                                   kOutputOption,
                                   kForceOption}),
           R"(  csv, jsonl  a row for each call, in order of time
  perfetto    trace-event JSON, for ui.perfetto.dev
  fio         a version 3 iolog of the reads
  folded      bytes read by each call stack, for flame-graph tools (needs run --stacks)

Examples:
  readshim export --format csv -o calls.csv
  readshim export --format perfetto --from 2s --to 2.1s --path '*.sst' -o calls.json
  readshim export --format fio -o reads.log && fio --name=replay --read_iolog=reads.log --invalidate=0
)"},
          export_calls};
}

}  // namespace readshim
