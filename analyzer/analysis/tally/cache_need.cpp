#include "analyzer/analysis/tally/cache_need.h"

#include <fmt/format.h>

#include <cmath>

#include "analyzer/base/units.h"
#include "analyzer/trace/calls.h"

namespace readshim {
namespace {

using units::bytes;

uint64_t unplaced_bytes(const Summary& summary) {
  uint64_t sum = 0;
  for (const FileSummary& file : summary.files)
    sum += file.kind == abi::FileKind::pseudo ? 0 : file.unplaced_bytes;
  return sum;
}

const char* why_unknown(const Summary& summary) {
  if (summary.run.log == abi::LogMode::off || !summary.coverage.saw(Seen::most))
    return "not all reads were seen";
  if (unplaced_bytes(summary) > (summary.totals.read_bytes + summary.mapping_work()) / 100)
    return "some reads have no record of their offset";
  if (!summary.totals.mapping_touched_bytes.value) return "the use of mappings was not measured";
  return nullptr;
}

}  // namespace

CacheCurve measure_reads(const Trace& trace, const std::vector<uint8_t>& taken,
                         std::optional<Window> window) {
  std::vector<uint8_t> is_cached = taken;
  for (size_t i = 0; i < taken.size(); ++i) {
    const abi::FileKind kind = trace.files[i].kind;
    if (i == Trace::kNoFile || (kind != abi::FileKind::regular && kind != abi::FileKind::block_device))
      is_cached[i] = 0;
  }
  const Window counted = window.value_or(Window{-INFINITY, INFINITY});
  CurveMeter meter;
  CallsInOrder calls(trace);
  while (calls.next() && calls.start_ns() <= counted.to_ns) {
    const abi::Call& call = calls.call();
    if (!abi::is_read(call.kind.op) || call.result <= 0 || call.offset < 0) continue;
    // No cache is that quick: it shared extents with the destination, or the record is damaged.
    constexpr double kMostBytesInANanosecond = 1000;
    if (call.bytes() > units::kMiB &&
        static_cast<double>(call.bytes()) > calls.duration_ns() * kMostBytesInANanosecond)
      continue;
    if (const uint32_t file = calls.file(); is_cached[file] != 0)
      meter.read(file, static_cast<uint64_t>(call.offset), call.bytes(), calls.start_ns() >= counted.from_ns);
  }
  return meter.finish();
}

void add_cache_curve(CacheCurve of_reads, Summary& summary) {
  if (why_unknown(summary) != nullptr) return;
  CacheCurve& curve = summary.cache_curve.emplace(std::move(of_reads));
  curve.add_mappings(summary.totals.mapping_work());
  Amount& need = summary.cache_need = curve.need_bytes;
  if (curve.is_sampled && curve.repeated_bytes > 0) need.doubt(Accuracy::estimate);
  if (!summary.coverage.saw(Seen::all)) need.doubt(Accuracy::lower);
  if (curve.mapping_bytes <= curve.need_bytes / 100) return;
  need.doubt(Accuracy::upper);
  for (const FileSummary& file : summary.files) {
    // A page that was evicted before it was counted is missing from the count. One that was prefaulted is in.
    if (file.touched_bytes.may_be_low() && file.prefaulted_bytes == 0 &&
        file.mapped_bytes > file.mapping_touched_bytes.value_or(0) + curve.need_bytes / 100)
      need.doubt(Accuracy::lower);
  }
}

std::string cache_need_in_words(const Summary& summary) {
  if (!summary.cache_curve) return fmt::format("unknown, since {}", why_unknown(summary));
  const CacheCurve& curve = *summary.cache_curve;
  const std::string need = summary.cache_need.in_words(bytes);
  const std::string serves =
      fmt::format("serves {} of repeated reads{}", units::percent(CacheCurve::kNeededShare),
                  summary.scope.is_cut_by_hand && summary.scope.window.value_or(Window{}).from_ns > 0
                      ? " (also of what was read before the window)"
                      : "");
  const uint64_t for_reads = curve.need_bytes - curve.mapping_bytes;
  if (curve.need_bytes == 0) return "none, since no page was read twice";
  if (curve.mapping_bytes <= curve.need_bytes / 100) {
    return fmt::format("{} {}, which are {} of all; read-ahead adds to it", need, serves,
                       units::percent(units::ratio(curve.repeated_bytes,
                                                   curve.repeated_bytes + curve.points.back().miss_bytes)));
  }
  return fmt::format(
      "{}: {}all that was touched in mappings, whose repeated use is not seen; read-ahead adds to it", need,
      for_reads > curve.need_bytes / 100 ? fmt::format("{} that {}, and ", bytes(for_reads), serves) : "");
}

}  // namespace readshim
