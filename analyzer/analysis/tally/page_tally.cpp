#include "analyzer/analysis/tally/page_tally.h"

#include <algorithm>
#include <filesystem>

namespace readshim {

namespace {

// Keeps `extents` sorted and disjoint.
void insert_extent(std::vector<abi::Extent>& extents, abi::Extent added) {
  const auto first = std::ranges::lower_bound(extents, added.begin, {}, &abi::Extent::end);
  const auto last = std::ranges::upper_bound(extents, added.end, {}, &abi::Extent::begin);
  if (first != last) added = {std::min(added.begin, first->begin), std::max(added.end, (last - 1)->end)};
  extents.insert(extents.erase(first, last), added);
}

}  // namespace

PageTally::PageTally(const Trace& trace) {
  for (const RunNotes& run : trace.runs) {
    for (const SampledPages& sample : run.samples) samples_[sample.image][sample.mapping] = &sample;
  }
}

void PageTally::add(const Image& image, const std::function<FileTally*(uint32_t)>& tally_of) const {
  static const std::map<uint32_t, const SampledPages*> kNoSamples;
  const auto found = samples_.find(std::filesystem::path(image.path).filename());
  const auto& samples = found != samples_.end() ? found->second : kNoSamples;

  std::map<uint32_t, std::vector<abi::Extent>> prefaulted;  // so far: the facts are in order of time
  std::map<uint32_t, ByteSet> counted;                      // for mappings that were also sampled
  static const std::vector<abi::Extent> kNone;
  const auto prefaulted_in = [&](uint32_t mapping) -> const auto& {
    return prefaulted.contains(mapping) ? prefaulted[mapping] : kNone;
  };
  for (const auto& pages : image.pages) {
    FileTally* file = tally_of(pages.file);
    if (file == nullptr) continue;
    for (const abi::Extent extent : pages.tail) {
      if (pages.prefaulted != 0) {
        file->add_prefaulted(extent);
        insert_extent(prefaulted[pages.mapping], extent);
      } else {
        file->add_present(extent, prefaulted_in(pages.mapping));
        if (samples.contains(pages.mapping)) counted[pages.mapping].add(extent.begin, extent.end);
      }
    }
  }
  for (const auto& pages : image.cached_pages) {
    if (FileTally* file = tally_of(pages.file)) {
      for (const abi::Extent extent : pages.tail) file->add_cached(extent);
    }
  }
  for (const Image::Mapping& mapping : image.mappings) {
    if (FileTally* file = tally_of(mapping.file)) {
      file->add_mapping({mapping.offset, mapping.offset + mapping.length}, mapping.flags,
                        samples.contains(mapping.id));
    }
  }
  for (const auto& [mapping, sample] : samples) {
    FileTally* file = tally_of(sample->file);
    if (file == nullptr) continue;
    ByteSet& seen = counted[mapping];
    const uint64_t before = seen.size();
    for (const auto& [begin, end] : sample->extents) {
      file->add_present({begin, end}, prefaulted_in(mapping));
      seen.add(begin, end);
    }
    if (seen.size() > before) file->note_eviction();
  }
}

}  // namespace readshim
