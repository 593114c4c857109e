#include "analyzer/analysis/views/timeline.h"

#include <algorithm>

#include "analyzer/analysis/tally/mapping_use.h"
#include "analyzer/base/units.h"
#include "analyzer/trace/calls.h"

namespace readshim {
namespace {

size_t place(double share, size_t places) {
  return static_cast<size_t>(
      std::clamp(share * static_cast<double>(places), 0.0, static_cast<double>(places - 1)));
}

// `maps` has, for each file, its place in the timeline's, or a larger number.
void add_touches(const Trace& trace, const Summary& summary, const std::vector<size_t>& maps,
                 Timeline& timeline) {
  const auto column_at = [&](double ns) {
    return place(
        units::ratio(ns - summary.scope.window.value_or(Window{}).from_ns, summary.wall_seconds * 1e9),
        Timeline::kColumns);
  };
  const auto spread = [&](const FileSummary& file, abi::Extent extent, double all_bytes, size_t first,
                          size_t last) {
    const double bytes = all_bytes / static_cast<double>(last - first + 1);
    const auto row_at = [&](uint64_t offset) {
      return place(units::ratio(offset, file.size), Timeline::kRows);
    };
    const size_t bottom = row_at(extent.begin);
    const size_t top = row_at(std::max(extent.begin + 1, extent.end) - 1);
    const size_t map = maps[file.index];
    for (size_t column = first; column <= last; ++column) {
      timeline.touched_bytes[column] += bytes;
      for (size_t row = bottom; row <= top && map < timeline.files.size(); ++row)
        timeline.files[map].touched_bytes[row * Timeline::kColumns + column] +=
            bytes / static_cast<double>(top - bottom + 1);
    }
  };
  for_each_prefault(summary, [&](const FileSummary& file, const Prefault& prefault) {
    spread(file, prefault.extent, prefault.bytes(), column_at(prefault.from_ns), column_at(prefault.to_ns));
  });
  // What a sample finds was touched at some time since the one before, and is spread evenly over that.
  size_t first = 0;
  size_t last = 0;
  double sample_ns = 0;
  for_each_touch(trace, summary, [&](const TimedTouch& touch) {
    constexpr double kOneSampleNs = 10e6;
    if (touch.record.length == 0) {
      first = last = column_at(touch.time_ns);
    } else if (touch.time_ns > sample_ns + kOneSampleNs) {
      last = column_at(touch.time_ns);
      first = std::min(last, sample_ns > 0 ? column_at(sample_ns) + 1 : 0);
    }
    sample_ns = touch.time_ns;
    spread(touch.file, {touch.record.offset, touch.record.offset + touch.record.length}, touch.bytes(), first,
           last);
  });
}

}  // namespace

Timeline make_timeline(const Summary& summary) {
  const Trace& trace = *summary.trace;
  constexpr size_t kLeftOut = SIZE_MAX, kUnmapped = SIZE_MAX - 1;
  Timeline timeline;
  timeline.bytes.resize(Timeline::kColumns);
  timeline.touched_bytes.resize(Timeline::kColumns);
  const std::vector<double> cells(Timeline::kRows * Timeline::kColumns);
  std::vector<size_t> maps(trace.files.size(), kLeftOut);
  const uint64_t all_bytes = summary.totals.read_bytes + summary.totals.mapped_bytes;
  for (const Folding::File file : summary.folded.files) maps[file.index] = kUnmapped;
  for (const FileSummary& file : summary.single_files()) {
    const uint64_t bytes = file.read_bytes + file.mapped_bytes;
    const bool matters =
        timeline.files.empty() || (!file.is_system && units::ratio(bytes, all_bytes) >= 0.01);
    const bool is_drawn = bytes > 0 && matters && timeline.files.size() < Timeline::kMostFiles;
    maps[file.index] = is_drawn ? timeline.files.size() : kUnmapped;
    if (is_drawn) timeline.files.push_back({&file, cells, cells});
  }
  CallProgress progress(trace, "drawing");
  for (const Image& image : trace.images) {
    const auto visit = [&](const abi::Call& call, uint32_t index) {
      if (!abi::is_read(call.kind.op) || call.result <= 0 || maps[index] == kLeftOut) return;
      const double ns = trace.time_of(image, call.start) - summary.scope.window.value_or(Window{}).from_ns;
      if (summary.scope.window && (ns < 0 || ns > summary.wall_seconds * 1e9)) return;
      const size_t column = place(units::ratio(ns, summary.wall_seconds * 1e9), Timeline::kColumns);
      timeline.bytes[column] += static_cast<double>(call.bytes());
      if (maps[index] == kUnmapped || call.offset < 0) return;
      Timeline::FileMap& map = timeline.files[maps[index]];
      const size_t last_row =
          place(units::ratio(call.offset + call.result - 1, map.file->size), Timeline::kRows);
      for (size_t row = place(units::ratio(call.offset, map.file->size), Timeline::kRows); row <= last_row;
           ++row) {
        ++map.reads[row * Timeline::kColumns + column];
      }
    };
    for_each_call(image, visit, std::ref(progress));
  }
  add_touches(trace, summary, maps, timeline);
  return timeline;
}

}  // namespace readshim
