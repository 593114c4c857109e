#include "analyzer/analysis/tally/summarize.h"
#include "analyzer/cli/commands.h"
#include "analyzer/cli/open_trace.h"
#include "analyzer/cli/shared_options.h"
#include "analyzer/report/comparison/result.h"
#include "analyzer/report/data/saved_result.h"
#include "analyzer/report/diff/diff.h"
#include "analyzer/report/summary/summary_data.h"
#include "analyzer/report/summary/summary_document.h"

namespace readshim {
namespace {

// Nothing if the choice is left to us.
std::optional<Grouping> grouping_of(const CommandLine& line) {
  if (!line.has("by")) return line.has("group") ? std::optional(Grouping::group) : std::nullopt;
  return std::min(line.choice<Grouping>("by"), Grouping::group);
}

int report(const CommandLine& line) {
  const auto format = line.choice<Format>("format");
  const std::optional<Grouping> asked = grouping_of(line);
  const auto top = line.count("top", 1, UINT32_MAX);
  const Selection selection = selection_of(line);
  Output output(line.text("output"), line.has("force"));
  if (const std::optional<Json> result = load_result(line.trace())) {
    for (const char* option : {"path", "exclude", "from", "to", "group", "by", "top"}) {
      if (line.has(option))
        fail("--{} is for a trace, and '{}' is a comparison", option, printable(line.trace()));
    }
    if (format == Format::json) {
      output.write(dump(*result, 2) + "\n");  // whole, with any keys that this version does not know
      output.commit();
    } else {
      is_diff(*result) ? show(read_diff(*result), format, output)
                       : show(read_result(*result), format, output);
    }
    return 0;
  }
  const Summary summary = summarize(open_trace(line.trace()), selection);
  const Grouping by =
      asked.value_or(format == Format::csv || top ? Grouping::file : fitting_grouping(summary));
  if (format == Format::json) {
    write_json(summary, output);
  } else if (format == Format::csv) {
    write_csv(summary, by, top.value_or(SIZE_MAX), output);
  } else if (format == Format::html) {
    output.write(render(page_document(summary, by, top.value_or(1000)), format, output));
  } else {
    const size_t rows = by == Grouping::process ? 50 : by == Grouping::group && !asked ? 6 : 10;
    output.write(render(full_document(summary, by, top.value_or(rows)), format, output));
  }
  output.commit();
  return 0;
}

}  // namespace

Command report_command() {
  static constexpr std::array<std::string_view, 6> kRows{"file", "process", "site", "group", "dir", "suffix"};
  return {
      {"report", "Analyse a trace, or show a saved result", "[TRACE | RESULT.json]", false,
       with_selection_options(
           {kFormatOption,
            kOutputOption,
            kForceOption,
            {"by", "WHAT",
             "rows of file, group, dir, suffix, process or site (default: file; with many, group)", kRows},
            kGroupOption,
            {"top", "N", "show this many rows (JSON always has all)"}}),
       R"(TRACE is a folder, by default readshim.trace. RESULT.json is from compare, tune, replay or diff, with
--format json. A TIME is a number with ms, s or m.

Examples:
  readshim report --path '*.sst' --top 20
  readshim report --from 2s --to 30s --by dir
  readshim report --group 'tables=*.sst' --group 'logs=*.log'
  readshim report --format html -o report.html
  readshim report --format markdown result.json
)"},
      report};
}

}  // namespace readshim
