#include "tests/fuzz/targets.h"

#include <unistd.h>

#include <cstdlib>

#include "analyzer/analysis/tally/summarize.h"
#include "analyzer/base/error.h"
#include "analyzer/base/file.h"
#include "analyzer/report/export/exports.h"
#include "analyzer/report/summary/summary_data.h"
#include "analyzer/run/tracing/trace_folder.h"
#include "shim/abi/policy.h"

using namespace readshim;

void exercise_policy(std::string_view input) {
  abi::Policy policy;
  if (abi::parse_policy(input, policy)) return;
  policy.match("/data/a/b.sst");
  policy.match(input.substr(0, 100));
  std::string anchored;
  abi::anchor_policy(input, policy, "/odd;fol*der\\", [&](char c) { anchored += c; });
  abi::Policy again;
  if (abi::parse_policy(anchored, again) || again.count != policy.count) std::abort();
}

void exercise_trace(std::string_view input) {
  static const TemporaryFolder kFolder(std::nullopt);
  const std::string path = kFolder.path() + (input.starts_with('{') ? "/input.rsrun" : "/input.rstrace");
  File(path, O_WRONLY | O_CREAT | O_TRUNC).write_all(input);
  try {
    const Summary summary = summarize(load_trace(kFolder.path()));
    Output output("/dev/null");
    write_json(summary, output);
    write_csv(summary, Grouping::site, 9, output);
    output.write(render_text(full_document(summary, Grouping::process, 9), false));
    output.write(render_html(page_document(summary, Grouping::group, 9)));
    ExportJob job{*summary.trace, {}, output};
    exporters()[input.size() % exporters().size()].write(job);
  } catch (const Error& error) {
    if (std::string_view(error.what()).find('\n') != std::string_view::npos) std::abort();
  }
  unlink(path.c_str());
}
