#include "analyzer/replay/touches.h"

#include <algorithm>
#include <filesystem>

#include "analyzer/analysis/tally/mapping_use.h"
#include "shim/abi/arithmetic.h"

namespace readshim {
namespace {

constexpr uint64_t kLongestRead = units::kMiB;

// Finds the process that made a touch.
class ImageFinder {
 public:
  explicit ImageFinder(const Trace& trace) {
    for (const Image& image : trace.images) by_name_[std::filesystem::path(image.path).filename()] = &image;
  }
  const Image* operator()(const RunNotes& run, const FirstTouch& record) const {
    const auto found = by_name_.find(run.touches.files[record.file].first);
    return found != by_name_.end() ? found->second : nullptr;
  }

 private:
  std::map<std::string, const Image*> by_name_;
};

// A fault maps its neighbours too, so a scan takes only one for many pages. It is taken to have used all
// that was present from there to its next fault. `present` has the file's extents.
uint64_t end_of_scanned(const TimedTouch& touch, const std::vector<abi::Extent>& present) {
  const uint64_t offset = touch.record.offset;
  const auto& faults = touch.file.fault_shares;
  const auto next = std::ranges::upper_bound(faults, std::pair(offset, UINT64_MAX));
  const auto extent = std::ranges::upper_bound(present, offset, {}, &abi::Extent::end);
  return std::min({offset + static_cast<uint64_t>(touch.bytes()),
                   next != faults.end() ? next->first : UINT64_MAX,
                   extent != present.end() ? extent->end : offset});
}

// memcpy may load the end of a record before its middle, so the order within a read does not matter. First
// touches do not overlap, so some cover a range if their lengths add up to its length.
void join_into_reads(const std::vector<Touch*>& touches) {
  for (size_t first = 0, count = 0; first < touches.size(); first += count) {
    Touch& leader = *touches[first];
    abi::Extent span{leader.offset, leader.offset};
    uint64_t bytes = 0;
    count = 1;
    for (size_t i = first; i < touches.size() && touches[i]->file == leader.file; ++i) {
      const Touch& touch = *touches[i];
      span = {std::min(span.begin, touch.offset), std::max(span.end, touch.offset + touch.length)};
      if (span.end - span.begin > kLongestRead) break;
      if ((bytes += touch.length) != span.end - span.begin) continue;
      count = i - first + 1;
      leader.read_offset = span.begin;
      leader.read_length = static_cast<uint32_t>(bytes);
    }
  }
}

void join_each_threads(std::vector<Touch>& touches) {
  std::map<std::pair<const Image*, uint32_t>, std::vector<Touch*>> by_thread;
  for (Touch& touch : touches) {
    if (!touch.is_earlier) by_thread[{touch.image, touch.thread}].push_back(&touch);
  }
  for (const auto& [thread, own] : by_thread) join_into_reads(own);
}

}  // namespace

std::vector<Touch> list_touches(const Summary& summary) {
  const Trace& trace = *summary.trace;
  const ImageFinder image_of(trace);
  const uint64_t page = page_size();
  std::vector<Touch> touches;
  // Appends the range in pieces that each fit a read.
  const auto add = [&](Touch touch, uint64_t end, uint64_t seen_end) {
    end = std::min(end, abi::round_up(trace.files[touch.file].size, page));
    for (; touch.offset < end && touch.image != nullptr; touch.offset += kLongestRead) {
      touch.length = static_cast<uint32_t>(std::min(end - touch.offset, kLongestRead));
      touch.assumed_bytes =
          static_cast<uint32_t>(excess(touch.offset + touch.length, std::max(touch.offset, seen_end)));
      const uint32_t beyond = excess(touch.present_bytes, end - touch.offset);
      touches.push_back(touch);
      touches.back().present_bytes = touch.length + beyond;
      touch.present_bytes = 0;
    }
  };
  std::map<uint32_t, std::vector<abi::Extent>> present;
  for_each_touch(trace, summary, [&](const TimedTouch& timed) {
    const FileSummary& file = timed.file;
    const FirstTouch& record = timed.record;
    if (file.is_system) return;
    const auto [extents, is_first] = present.try_emplace(file.index);
    const bool is_scan = file.has_inexact_mapping && file.mapping_pattern.is_sequential();
    if (is_first && is_scan) extents->second = file.mapping_touched.extents();
    const uint64_t end = record.offset + (record.length > 0 ? record.length : page);
    add({timed.time_ns, image_of(timed.run, record), record.thread, file.index, record.offset, 0, 0,
         static_cast<uint32_t>(timed.bytes())},
        is_scan && record.length == 0 ? std::max(end, end_of_scanned(timed, extents->second)) : end, end);
  });
  if (const std::optional<Window>& window = summary.scope.window) {
    for_each_record(trace, [&](const RunNotes& run, const FirstTouch& record, uint32_t file, double ns) {
      if (ns >= window->from_ns || !present.contains(file)) return;
      const uint64_t end = record.offset + (record.length > 0 ? record.length : page);
      add({.time_ns = ns,
           .image = image_of(run, record),
           .file = file,
           .offset = record.offset,
           .is_earlier = true},
          end, end);
    });
  }
  std::ranges::stable_sort(touches, {}, &Touch::time_ns);
  join_each_threads(touches);
  return touches;
}

}  // namespace readshim
