#include "analyzer/analysis/tally/mapping_use.h"

#include <algorithm>
#include <filesystem>

#include "analyzer/base/text.h"
#include "analyzer/base/units.h"
#include "shim/abi/arithmetic.h"

namespace readshim {
namespace {

constexpr uint64_t kPage = 4096;
constexpr uint64_t kLargestFolio = 2 * units::kMiB;

// The touched pages that first touches stand for. The others have the time of their prefault, or were present
// before the trace.
std::vector<abi::Extent> pages_left_to_touches(const FileSummary& file) {
  if (file.prefaults.empty() && file.present_before.empty()) return file.mapping_touched.extents();
  ByteSet others;
  for (const auto [begin, end] : file.present_before) others.add(begin, end);
  for (const Prefault& prefault : file.prefaults)
    others.add(prefault.extent.begin, abi::round_up(prefault.extent.end, kPage));
  const std::vector<abi::Extent> holes = others.extents();
  ByteSet left;
  file.mapping_touched.for_each([&](uint64_t begin, uint64_t end) { left.add_except({begin, end}, holes); });
  return left.extents();
}

// At any time. A fault on a page that the file's count lacks was on other memory, which mremap had put in its
// place.
bool for_each_own_touch(const Trace& trace, const Summary& summary,
                        const std::function<void(const TimedTouch&)>& visit) {
  std::unordered_map<uint32_t, std::pair<const FileSummary*, std::vector<abi::Extent>>> mapped;
  for (const FileSummary& file : summary.files) {
    if (file.mapping_touched_bytes.value > 0U) mapped[file.index] = {&file, pages_left_to_touches(file)};
  }
  return for_each_record(
      trace, [&](const RunNotes& run, const FirstTouch& record, uint32_t index, double ns) {
        const auto found = mapped.find(index);
        if (found == mapped.end()) return;
        const auto& [file, touched] = found->second;
        const auto extent = std::ranges::upper_bound(touched, record.offset, {}, &abi::Extent::end);
        if (extent != touched.end() && extent->begin <= record.offset &&
            (record.length > 0 || ns <= file->unmapped_ns))
          visit({run, record, *file, ns});
      });
}

void share_among_faults(FileSummary& file) {
  auto& shares = file.fault_shares;
  if (shares.empty()) return;
  std::ranges::sort(shares);
  const uint64_t most = file.has_inexact_mapping ? 2 * kLargestFolio : page_size();
  size_t at = 0;
  for (auto [begin, end] : pages_left_to_touches(file)) {
    while (begin < end) {
      while (at + 1 < shares.size() && shares[at + 1].first <= begin) ++at;
      const uint64_t until = at + 1 < shares.size() ? std::min(end, shares[at + 1].first) : end;
      shares[at].second = std::min(most, shares[at].second + until - begin);
      begin = until;
    }
  }
}

uint64_t share_of(const FileSummary& file, uint64_t offset) {
  const auto share = std::ranges::lower_bound(file.fault_shares, std::pair<uint64_t, uint64_t>(offset, 0));
  return share != file.fault_shares.end() ? share->second : 0;
}

// Sorts one file's touches into a Pattern.
class PatternFinder {
 public:
  explicit PatternFinder(const FileSummary& file) : file_(file), runs_(file.size, kPage) {}

  void add(const FirstTouch& touch) {
    if (touch.length == 0) return runs_.add(touch.offset, std::max(kPage, share_of(file_, touch.offset)));
    if (!sample_.empty() && touch.time_ns != sample_.back().time_ns) end_sample();
    sample_.push_back(touch);
  }

  Pattern finish() {
    constexpr uint64_t kFewest = 16;
    end_sample();
    pattern_.add(runs_.finish());
    return pattern_.reads() >= kFewest ? pattern_ : Pattern{};
  }

 private:
  // A sample has no order, only a shape: a piece or two at the end of the last, or many that lie apart. One
  // that found most of the file new says nothing.
  void end_sample() {
    constexpr size_t kMany = 8;
    constexpr uint64_t kUnit = 64 * units::kKiB;
    uint64_t bytes = 0;
    size_t even_steps = 0;
    for (size_t i = 0; i < sample_.size(); ++i) {
      bytes += sample_[i].length;
      if (i > 1 && sample_[i].offset - sample_[i - 1].offset == sample_[i - 1].offset - sample_[i - 2].offset)
        ++even_steps;
    }
    if (sample_.size() >= kMany) {
      (even_steps > sample_.size() * 3 / 4 ? pattern_.strided : pattern_.random) +=
          std::max<uint64_t>(sample_.size(), bytes / kUnit);
    } else if (!sample_.empty() && sample_.size() <= 2 && sample_.back().offset == frontier_ &&
               bytes < file_.mapped_bytes / 2) {
      pattern_.sequential += bytes / kUnit;
    }
    if (!sample_.empty()) frontier_ = sample_.back().offset + sample_.back().length;
    sample_.clear();
  }

  const FileSummary& file_;
  RunFinder runs_;
  Pattern pattern_;  // of the samples
  std::vector<FirstTouch> sample_;
  uint64_t frontier_ = UINT64_MAX;
};

}  // namespace

double TimedTouch::bytes() const {
  return static_cast<double>(record.length > 0 ? record.length : share_of(file, record.offset));
}

bool for_each_record(const Trace& trace,
                     const std::function<void(const RunNotes&, const FirstTouch&, uint32_t, double)>& visit) {
  std::map<std::string, const Image*> images;
  bool is_whole = true;
  for (const RunNotes& run : trace.runs) {
    if (run.touches.count == 0) continue;
    for (const Image& image : trace.images) images[std::filesystem::path(image.path).filename()] = &image;
    std::vector<uint32_t> files;
    files.reserve(run.touches.files.size());
    for (const auto& [name, id] : run.touches.files)
      files.push_back(images.contains(name) ? Trace::file_index(*images[name], id) : Trace::kNoFile);
    const auto start_ns = static_cast<double>(run.start_realtime_ns - trace.start_realtime_ns);
    const auto visit_record = [&](const FirstTouch& record) {
      visit(run, record, files[record.file], start_ns + static_cast<double>(record.time_ns));
    };
    is_whole = for_each_first_touch(run, trace.folder, visit_record) && is_whole;
  }
  return is_whole;
}

void for_each_touch(const Trace& trace, const Summary& summary,
                    const std::function<void(const TimedTouch&)>& visit) {
  for_each_own_touch(trace, summary, [&](const TimedTouch& touch) {
    if (is_in_window(summary, touch.time_ns)) visit(touch);
  });
}

void for_each_prefault(const Summary& summary,
                       const std::function<void(const FileSummary&, const Prefault&)>& visit) {
  for (const FileSummary& file : summary.files) {
    for (const Prefault& prefault : file.prefaults) {
      if (is_in_window(summary, prefault.from_ns)) visit(file, prefault);
    }
  }
}

bool is_in_window(const Summary& summary, double ns) {
  const std::optional<Window>& window = summary.scope.window;
  return !window || (ns >= window->from_ns && ns <= window->to_ns);
}

void add_mapping_use(const Trace& trace, CallSites& sites, Summary& summary) {
  for (const RunNotes& run : trace.runs) {
    if (!run.touches.source.empty())
      summary.touch_timing.source =
          run.touches.source == "faults" ? TouchTiming::Source::faults : TouchTiming::Source::samples;
    if (!run.touches.no_faults.empty()) summary.touch_timing.no_faults = printable(run.touches.no_faults);
    summary.touch_timing.missed += run.touches.missed;
  }
  const auto own = [&](const FileSummary& file) -> FileSummary& {
    return summary.files[static_cast<size_t>(&file - summary.files.data())];
  };
  const auto note_fault = [&](const TimedTouch& touch) {
    if (touch.record.length == 0) own(touch.file).fault_shares.emplace_back(touch.record.offset, 0);
  };
  if (!for_each_own_touch(trace, summary, note_fault)) ++summary.touch_timing.missed;
  for (FileSummary& file : summary.files) share_among_faults(file);
  std::unordered_map<FileSummary*, PatternFinder> finders;
  for_each_touch(trace, summary, [&](const TimedTouch& touch) {
    FileSummary& file = own(touch.file);
    finders.try_emplace(&file, file).first->second.add(touch.record);
    ++file.first_touches;
    file.timed_bytes += touch.bytes();
    sites.add(touch.run.touches, touch.record.stack, touch.bytes());
  });
  for_each_prefault(summary, [&](const FileSummary& file, const Prefault& prefault) {
    own(file).timed_bytes += prefault.bytes();
  });
  for (auto& [file, finder] : finders) file->mapping_pattern = finder.finish();
}

}  // namespace readshim
