#include <algorithm>
#include <cmath>

#include "analyzer/analysis/tally/summarize.h"
#include "analyzer/cli/commands.h"
#include "analyzer/cli/open_trace.h"
#include "analyzer/cli/shared_options.h"
#include "analyzer/report/diff/diff.h"
#include "shim/abi/words.h"

namespace readshim {
namespace {

GrowthLimit limit_of(const std::string& text) {
  const size_t equals = std::min(text.find('='), text.size());
  const std::string figure(abi::trim(abi::before(text, equals)));
  const std::string number(abi::from(text, equals + 1));
  char* end = nullptr;
  const double percent = std::strtod(number.c_str(), &end);
  const std::string_view unit = abi::trim(end);
  if (end == number.c_str() || (!unit.empty() && unit != "%") || !std::isfinite(percent) || percent < 0)
    fail("--max-growth takes FIGURE=PERCENT, such as touched_bytes=10%, not '{}'", excerpt(text, 100));
  const std::vector<std::string> figures = map_to(diff_numbers(), &ReportNumber::name);
  if (std::ranges::count(figures, figure) == 0) {
    fail("--max-growth knows no figure '{}'; {}", excerpt(figure, 100),
         suggest(figure, std::vector<std::string_view>(figures.begin(), figures.end())));
  }
  return {figure, percent / 100};
}

int diff(const CommandLine& line) {
  if (line.operands().size() != 2)
    fail("diff takes two traces; try: readshim diff readshim.trace.old readshim.trace");
  line.choice<size_t>("by");
  const auto format = line.choice<Format>("format");
  const Selection selection = selection_of(line);
  std::vector<GrowthLimit> limits;
  for (const std::string& text : line.all("max-growth")) limits.push_back(limit_of(text));
  Output output(line.text("output"), line.has("force"));
  const Summary old_run = summarize(open_trace(line.operands()[0]), selection);
  const Summary new_run = summarize(open_trace(line.operands()[1]), selection);
  // A gate on no file at all would pass for ever.
  for (const std::string& glob : selection.filter.include) {
    if (std::ranges::count(new_run.scope.unmatched_globs, glob) == 0) continue;
    if (std::ranges::count(old_run.scope.unmatched_globs, glob) > 0)
      fail("--path '{}' matches no file of either trace; see readshim report", excerpt(glob));
    if (!limits.empty())
      fail(
          "--path '{}' matches no file of the new trace, so the gate would check nothing; use a glob that "
          "fits both, such as '/**/db/*.sst'",
          excerpt(glob));
  }
  const Diff result = diff_of(old_run, new_run, limits);
  show(result, format, output);
  return !result.gate || result.gate->is_met ? 0 : kGateNotMet;
}

}  // namespace

Command diff_command() {
  static constexpr std::array<std::string_view, 3> kGroupings{"group", "dir", "suffix"};
  return {
      {"diff", "Show what changed between two traces", "OLD NEW", false,
       with_selection_options(
           {{"max-growth", "FIGURE=PERCENT", "exit 2 if this total has grown by more; repeat it", {}, true},
            kFormatOption,
            kOutputOption,
            kForceOption,
            {"by", "WHAT", "group files by dir or suffix (default: by folder, suffix and use)", kGroupings},
            kGroupOption}),
       R"(Files are matched although the runs' folders, or the numbers in their names, differ. FIGURE is a number
among a report's totals, such as read_calls, read_bytes or touched_bytes.

Examples:
  readshim diff readshim.trace.old readshim.trace
  readshim diff --max-growth touched_bytes=10% --max-growth read_calls=5% main.trace branch.trace
)"},
      diff};
}

}  // namespace readshim
