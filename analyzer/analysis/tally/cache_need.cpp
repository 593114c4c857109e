#include "analyzer/analysis/tally/cache_need.h"

#include <fmt/format.h>

#include <cmath>

#include "analyzer/analysis/tally/mapping_use.h"
#include "analyzer/base/units.h"
#include "analyzer/trace/calls.h"

namespace readshim {
namespace {

using units::bytes;

uint64_t unplaced_bytes(const Summary& summary) {
  uint64_t sum = 0;
  for (const FileSummary& file : summary.files)
    sum += file.is_system || file.kind == abi::FileKind::pseudo ? 0 : file.unplaced_bytes;
  return sum;
}

const char* why_unknown(const Summary& summary) {
  if (summary.run.log == abi::LogMode::off || !summary.coverage.saw(Seen::most))
    return "not all reads were seen";
  if (unplaced_bytes(summary) > (summary.totals.read_bytes + summary.mapping_work()) / 100)
    return "some reads have no record of their offset";
  if (!FileSet(summary).sum.mapping_touched_bytes.value) return "the use of mappings was not measured";
  if (summary.totals.copies > 0 && summary.run.touch != abi::TouchMode::exact)
    return "preread's copies hide their use";
  return nullptr;
}

// Only first touches are seen, so a quiet end may mean that the program kept to the pages that it had, or
// that it was idle. It counts as busy until its last first touch, or for as long as its CPU time could last.
Window busy_window(const Summary& summary) {
  Window window = summary.scope.window.value_or(Window{0, summary.wall_seconds * 1e9});
  double end_ns = window.from_ns + summary.used.usage.value_or(Usage{}).cpu_seconds() * 1e9;
  for_each_touch(*summary.trace, summary,
                 [&](const TimedTouch& touch) { end_ns = std::max(end_ns, touch.time_ns); });
  window.to_ns = std::min(window.to_ns, end_ns);
  return window;
}

// Whether the program was still coming upon new pages at scattered places as the run ended, in files that
// have more of them.
bool is_growing(const Summary& summary, const CacheCurve& curve) {
  const uint64_t enough = std::max(256 * units::kKiB, curve.need_bytes / 20);
  uint64_t unread = 0;
  uint64_t untouched = 0;
  for (const FileSummary& file : summary.files) {
    if (file.is_system) continue;
    const uint64_t left = excess(file.size, file.touched_bytes.value_or(0));
    if (file.pattern.reads() > 0 && !file.pattern.is_sequential()) unread += left;
    if (file.mapping_pattern.reads() > 0 && !file.mapping_pattern.is_sequential()) untouched += left;
  }
  if (std::min(curve.late_new_bytes, unread) > enough) return true;
  if (untouched <= enough) return false;
  const Window window = busy_window(summary);
  double late_bytes = 0;
  for_each_touch(*summary.trace, summary, [&](const TimedTouch& touch) {
    if (touch.time_ns >= std::lerp(window.from_ns, window.to_ns, 0.75) && !touch.file.is_system &&
        !touch.file.mapping_pattern.is_sequential())
      late_bytes += touch.bytes();
  });
  return late_bytes > static_cast<double>(enough);
}

// Of mappings, before a server's load began.
uint64_t touched_earlier(const Summary& summary) {
  const MappingWork work = summary.scoped_mapping_work();
  return work.in_all - work.in_scope;
}

std::string need_so_far(const Summary& summary, const CacheCurve& curve) {
  const std::string need = summary.cache_need.in_words(bytes);
  const std::string serves =
      fmt::format("serves {} of repeated reads{}", units::percent(CacheCurve::kNeededShare),
                  summary.scope.is_cut_by_hand && summary.scope.window.value_or(Window{}).from_ns > 0
                      ? " (also of what was read before the window)"
                      : "");
  const uint64_t for_reads = curve.need_bytes - curve.mapping_bytes;
  if (curve.need_bytes == 0)
    return summary.cache_need.may_be_low() ? "none was seen, since no page was read twice"
                                           : "none, since no page was read twice";
  if (curve.mapping_bytes <= curve.need_bytes / 100) {
    return fmt::format("{} {}, which are {} of all; read-ahead adds to it", need, serves,
                       units::percent(units::ratio(curve.repeated_bytes,
                                                   curve.repeated_bytes + curve.points.back().miss_bytes)));
  }
  return fmt::format(
      "{}: {}all that was touched in mappings, whose repeated use is not seen; read-ahead adds to it", need,
      for_reads > curve.need_bytes / 100 ? fmt::format("{} that {}, and ", bytes(for_reads), serves) : "");
}

}  // namespace

CacheCurve measure_reads(const Trace& trace, const Scope& scope) {
  std::vector<uint8_t> is_cached = map_to(trace.files, [&](const TracedFile& file) -> uint8_t {
    return (file.kind == abi::FileKind::regular || file.kind == abi::FileKind::block_device) &&
           !scope.is_system(file);
  });
  if (!is_cached.empty()) is_cached[Trace::kNoFile] = 0;
  const Window counted = scope.window.value_or(Window{-INFINITY, INFINITY});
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
  curve.add_mappings(summary.scoped_mapping_work().in_scope);
  Amount& need = summary.cache_need = curve.need_bytes;
  if (curve.is_sampled && curve.repeated_bytes > 0) need.doubt(Accuracy::estimate);
  summary.cache_need_is_growing = is_growing(summary, curve);
  if (summary.cache_need_is_growing) {
    // The sample's error is small beside what is still to come.
    need.accuracy = Accuracy::lower;
  }
  if (!summary.coverage.saw(Seen::all) || touched_earlier(summary) > curve.need_bytes / 100)
    need.doubt(Accuracy::lower);
  if (curve.mapping_bytes <= curve.need_bytes / 100) return;
  need.doubt(Accuracy::upper);
  for (const FileSummary& file : summary.files) {
    // A page that was evicted before it was counted is missing from the count.
    if (!file.is_system && file.touched_bytes.may_be_low() &&
        file.mapped_bytes > file.mapping_touched_bytes.value_or(0) + curve.need_bytes / 100)
      need.doubt(Accuracy::lower);
  }
}

std::string cache_need_in_words(const Summary& summary) {
  if (!summary.cache_curve) return fmt::format("unknown, since {}", why_unknown(summary));
  const CacheCurve& curve = *summary.cache_curve;
  std::string text = need_so_far(summary, curve);
  if (summary.cache_need_is_growing)
    text +=
        ". It was still growing, since first uses had not levelled off; trace a longer run before you size a "
        "cache by it";
  if (const uint64_t earlier = touched_earlier(summary);
      earlier > std::max(256 * units::kKiB, curve.need_bytes / 100))
    text += fmt::format(
        ". It leaves out {} of mappings that was touched earlier, and whose use since is not "
        "seen",
        bytes(earlier));
  const uint64_t of_system =
      excess(summary.totals.touched_bytes.value_or(0), FileSet(summary).sum.touched_bytes.value_or(0));
  if (of_system > std::max(units::kMiB, curve.need_bytes / 10))
    text += fmt::format(". System files are left out, of which up to {} was touched", bytes(of_system));
  return text;
}

}  // namespace readshim
