#include "analyzer/report/prefetch/warm_up_report.h"

#include "analyzer/report/data/codec.h"
#include "analyzer/report/data/json_values.h"

namespace readshim {
namespace {

using units::bytes;
using units::count;

Amount cached_bytes(const FetchList& list, std::optional<uint64_t> missing) {
  return missing ? Amount(list.bytes - *missing) : Amount();
}

}  // namespace

Document document_of(const WarmUp& result) {
  const FetchList& list = result.list;
  const auto share_cached = [&](std::optional<uint64_t> missing) {
    return missing ? bytes(list.bytes - *missing)
                   : "unknown, since the kernel does not show it for every file";
  };
  Facts facts;
  facts.add(result.is_dry_run ? "to load" : "loaded",
            fmt::format("{} of {}, in {}", bytes(list.bytes), count(list.paths.size(), "file"),
                        count(list.requests.size(), "request")));
  facts.add(result.is_dry_run ? "cached" : "cached before", share_cached(result.missing_before));
  if (!result.is_dry_run) {
    facts.add("cached now", share_cached(result.missing_after));
    facts.add("device", Amount(result.device_bytes).in_words(bytes));
    facts.add("time", units::seconds(result.seconds));
  }
  Document document{"prefetch", printable(result.trace), {facts}};
  if (list.has_untouched_pages)
    document.blocks.emplace_back(Paragraph{
        "The trace has only an upper bound for the touched pages of mappings, so some of these pages may not "
        "have been used. A trace made with --touch exact, or from a cold cache, has fewer."});
  document.blocks.emplace_back(FindingList{map_to(result.warnings, remark_of)});
  return document;
}

Json json_of(const WarmUp& result) {
  const FetchList& list = result.list;
  const auto left_out = [](const FetchList::LeftOut& one) {
    return Json{{"path", valid_utf8(one.path)}, {"reason", one.reason}, {"bytes", one.bytes}};
  };
  return {{"schema", kSchema},
          {"readshim", READSHIM_VERSION},
          {"kind", "prefetch"},
          {"trace", valid_utf8(result.trace)},
          {"dry_run", result.is_dry_run},
          {"files", list.paths.size()},
          {"requests", list.requests.size()},
          {"bytes", list.bytes},
          {"may_include_untouched", list.has_untouched_pages},
          {"cached_before_bytes", cached_bytes(list, result.missing_before).value},
          {"cached_bytes", cached_bytes(list, result.missing_after).value},
          {"device_bytes", result.device_bytes},
          {"seconds", result.is_dry_run ? Json() : Json(result.seconds)},
          {"limit_bytes", list.limit_bytes},
          {"bytes_past_limit", list.bytes_past_limit},
          {"left_out", array_of(list.left_out, left_out)},
          {"warnings", array_of(map_to(result.warnings, remark_of), Codec::write<Remark>)}};
}

}  // namespace readshim
