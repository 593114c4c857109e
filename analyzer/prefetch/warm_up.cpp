#include "analyzer/prefetch/warm_up.h"

#include <algorithm>

#include "analyzer/analysis/tally/summarize.h"
#include "analyzer/base/progress.h"
#include "analyzer/run/memory/page_cache.h"
#include "analyzer/trace/inspector.h"

namespace readshim {
namespace {

// A report on a server covers only its load. But the load also uses pages that were first touched before it.
Summary summarize_whole(Trace trace, Selection selection) {
  if (trace.load_window() && !selection.is_cut_by_hand()) selection.from_seconds = 0;
  return summarize(std::move(trace), selection);
}

FetchList list_for(const Summary& summary, const WarmUpRequest& request) {
  const uint64_t limit =
      std::min(request.limit_bytes.value_or(UINT64_MAX), share_for_prefetch(spare_memory()));
  FetchList list =
      list_fetches(summary, {request.selection.filter, true, request.takes_changed_files, limit});
  if (list.own_bytes + list.bytes_past_limit > 0 || !list.left_out.empty()) return list;
  if (list.lacks_reads && !summary.run.is_by_ptrace)
    fail("the trace did not see the program's reads; trace it again with `readshim run --via ptrace`");
  if (const Findings omissions = list.omissions(); !omissions.empty())
    fail("there is nothing to load. {}", omissions[0].message);
  if (list.bytes == 0)
    fail(
        "the trace touched no page of a file on a disk; check it, and any --path, --from and --to, with "
        "`readshim report`");
  return list;
}

void load(size_t depth, WarmUp& result) {
  const FetchList& list = result.list;
  const auto device_bytes = [] { return read_number("/proc/self/io", "read_bytes:"); };
  const auto before = device_bytes();
  Progress progress;
  const Stopwatch loading;
  const auto errors = fetch(list, depth, [&](size_t started) {
    if (started % 256 == 0)
      progress.show("loading: " + units::percent(units::ratio(started, list.requests.size())));
    return true;
  });
  result.seconds = loading.seconds();
  const auto is_counted = [](const std::string& path) {
    return file_system_of(File(path, O_PATH)).counts_fetches();
  };
  if (const auto after = device_bytes(); before && after && std::ranges::all_of(list.paths, is_counted))
    result.device_bytes = *after - *before;
  result.missing_after = missing_bytes(list);
  if (!errors.empty()) {
    result.warnings.add(FindingId::not_cached, "{} could not be read: {}.",
                        name_files(errors.begin()->first, errors.size()),
                        describe_errno(errors.begin()->second));
  } else if (result.missing_after > 0U) {
    result.warnings.add(FindingId::not_cached,
                        "{} of what was loaded has left the page cache again. Memory is short, or another "
                        "process evicts or truncates the files.",
                        units::bytes(result.missing_after.value_or(0)));
  }
}

}  // namespace

WarmUp warm_up(Trace trace, const WarmUpRequest& request) {
  WarmUp result;
  result.trace = trace.folder;
  result.list = list_for(summarize_whole(std::move(trace), request.selection), request);
  const FetchList& list = result.list;
  result.is_dry_run = request.is_dry_run;
  result.warnings = list.omissions();
  if (std::ranges::count(list.left_out, Inspector::kChanged, &FetchList::LeftOut::reason) > 0)
    result.warnings[0].message += " Add --changed-files to load the same offsets of a file that has changed.";
  result.missing_before = missing_bytes(list);
  if (!request.is_dry_run) load(request.depth, result);
  const bool lacks_all = list.own_bytes == 0 && (!list.left_out.empty() || list.bytes_past_limit > 0);
  result.exit_status = lacks_all || result.warnings.has(FindingId::not_cached) ? 1 : 0;
  return result;
}

}  // namespace readshim
