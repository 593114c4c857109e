#include "analyzer/analysis/tally/page_tally.h"

#include <algorithm>
#include <filesystem>

namespace readshim {

PageTally::PageTally(const Trace& trace) : trace_(trace) {
  for (const RunNotes& run : trace.runs) {
    for (const SampledPages& sample : run.samples) samples_[sample.image][sample.mapping] = &sample;
  }
}

void PageTally::add(const Image& image, const std::function<FileTally*(uint32_t)>& tally_of) const {
  static const std::map<uint32_t, const SampledPages*> kNoSamples;
  const auto found = samples_.find(std::filesystem::path(image.path).filename());
  const auto& samples = found != samples_.end() ? found->second : kNoSamples;

  std::map<uint32_t, std::vector<abi::Extent>> undone;  // by mapping; a sample may have caught them present
  std::map<uint32_t, ByteSet> counted;                  // for mappings that were also sampled
  auto next_prefault = image.prefaults.begin();
  std::optional<Window> time;  // of the latest prefault; older traces have none
  for (size_t i = 0; i < image.pages.size(); ++i) {
    for (; next_prefault != image.prefaults.end() && next_prefault->pages_before <= i; ++next_prefault) {
      const double from_ns = trace_.time_of(image, next_prefault->start);
      time = Window{from_ns, std::max(from_ns, trace_.time_of(image, next_prefault->end))};
    }
    const auto& pages = image.pages[i];
    FileTally* file = tally_of(pages.file);
    if (file == nullptr) continue;
    for (const abi::Extent extent : pages.tail) {
      pages.prefaulted == abi::Prefaulted::no ? file->add_present(extent)
                                              : file->add_prefaulted(extent, pages.prefaulted, time);
      if (!samples.contains(pages.mapping)) continue;
      counted[pages.mapping].add(extent.begin, extent.end);
      if (pages.prefaulted == abi::Prefaulted::undone && i >= samples.at(pages.mapping)->settled_counts)
        insert_extent(undone[pages.mapping], extent);
    }
  }
  for (const auto& pages : image.cached_pages) {
    if (FileTally* file = tally_of(pages.file)) {
      for (const abi::Extent extent : pages.tail) file->add_cached(extent);
    }
  }
  for (const auto& pages : image.earlier_pages) {
    if (FileTally* file = tally_of(pages.file)) {
      for (const abi::Extent extent : pages.tail) file->add_earlier_pages(extent);
    }
  }
  for (const Image::Mapping& mapping : image.mappings) {
    FileTally* file = tally_of(mapping.file);
    if (file == nullptr) continue;
    uint32_t flags = mapping.flags;
    // The program went on after the shim stood down, so the count at that time was not the last word.
    if (image.header.ending == abi::Ending::stopped && (flags & abi::MappingFact::kLive) != 0) {
      flags &= ~abi::MappingFact::kCounted;
      file->note_vacancy(trace_.time_of(image, image.header.latest.ticks));
    }
    file->add_mapping({mapping.offset, mapping.offset + mapping.length}, flags,
                      samples.contains(mapping.id) || flags != mapping.flags);
  }
  for (const auto& [mapping, sample] : samples) {
    FileTally* file = tally_of(sample->file);
    if (file == nullptr) continue;
    ByteSet& seen = counted[mapping];
    const uint64_t before = seen.size();
    for (const auto& [begin, end] : sample->extents) {
      file->add_present({begin, end}, undone[mapping]);
      seen.add(begin, end);
    }
    if (seen.size() > before) file->note_eviction();
  }
}

}  // namespace readshim
