#include "analyzer/cli/commands.h"
#include "analyzer/cli/open_trace.h"
#include "analyzer/cli/shared_options.h"
#include "analyzer/report/prefetch/warm_up_report.h"
#include "shim/abi/words.h"

namespace readshim {
namespace {

constexpr std::array<std::string_view, 2> kFormats{"text", "json"};

int prefetch(const CommandLine& line) {
  constexpr uint64_t kMostInFlight = 65536;
  WarmUpRequest request{selection_of(line), line.has("changed-files"), abi::parse_size(line.text("limit")),
                        line.count("depth", 1, kMostInFlight).value_or(kDefaultFetchDepth),
                        line.has("dry-run")};
  if (line.has("limit") && request.limit_bytes < page_size())
    fail("--limit takes a size of a page or more, such as 512M or 4G, not '{}'",
         excerpt(line.text("limit"), 100));
  const bool as_json = line.choice<Format>("format") == Format::json;
  Output output(line.text("output"), line.has("force"));
  const WarmUp result = warm_up(open_trace(line.trace()), request);
  output.write(as_json ? dump(json_of(result), 2) + "\n" : render(document_of(result), Format::text, output));
  output.commit();
  return result.exit_status;
}

}  // namespace

Command prefetch_command() {
  std::vector<Option> options = with_selection_options({});
  append(options,
         {{"changed-files", nullptr, "also load files that have changed since the trace"},
          {"limit", "SIZE", "load no more than this (default and most: 3/4 of the available memory)"},
          {"depth", "N", fmt::format("requests to keep in flight (default {})", kDefaultFetchDepth)},
          {"dry-run", nullptr, "load nothing, and say how much of it is cached"},
          {"format", "FORMAT", "text (default) or json", kFormats},
          kOutputOption,
          kForceOption});
  return {
      {"prefetch", "Load the pages that a trace touched into the page cache", "[TRACE]", false, options,
       R"(The pages are loaded in order of first use, and are cached when the command returns. Files are only read.
Exits 1 if a read failed, pages did not stay cached, or all the program's files were left out.

Examples:
  readshim run -o start.trace ./search && readshim prefetch start.trace
  readshim prefetch --changed-files --path '*.sst' --limit 8G production.trace
)"},
      prefetch};
}

}  // namespace readshim
