#include "analyzer/ptrace/mapping_table.h"

#include <algorithm>

#include "analyzer/base/machine.h"
#include "analyzer/ptrace/tracee.h"
#include "shim/abi/kernel.h"

namespace readshim::outside {

using abi::MappingFact;

Range pages_at(uint64_t address, uint64_t length) {
  static const uint64_t kPage = page_size();
  const uint64_t end = address + (length + kPage - 1) / kPage * kPage;
  return address % kPage == 0 && end > address ? Range{address, end} : Range{};
}

Mapping Mapping::clipped(Range other) const {
  Mapping part = *this;
  part.range = {std::max(range.begin, other.begin), std::min(range.end, other.end)};
  part.offset += part.range.begin - range.begin;
  return part;
}

void MappingTable::insert(Mapping mapping) {
  const Range range = mapping.range;
  if (range.begin >= range.end) return;
  mapping.position = trace_.append_fact(MappingFact{{},
                                                    mapping.id,
                                                    mapping.file->fact.id,
                                                    MappingFact::kLive,
                                                    range.begin,
                                                    range.end - range.begin,
                                                    mapping.offset});
  by_end_[range.end] = std::move(mapping);
  uint32_t& peak = trace_.header().peak_mappings;
  peak = std::max(peak, static_cast<uint32_t>(by_end_.size()));
}

void MappingTable::add(Mapping mapping) {
  remove(mapping.range, false);
  if (mapping.id == 0) mapping.id = ++last_id_;
  insert(std::move(mapping));
}

void MappingTable::inherit(const MappingTable& parent, FileNames& names) {
  last_id_ = parent.last_id_;
  for (Mapping& mapping : parent.within(kAllAddresses)) {
    if (mapping.stays_in_parent) continue;
    mapping.file = names.of_inherited(*mapping.file);
    insert(std::move(mapping));
  }
}

std::vector<Mapping> MappingTable::within(Range range) const {
  std::vector<Mapping> parts;
  for (auto at = by_end_.upper_bound(range.begin); at != by_end_.end() && at->second.range.begin < range.end;
       ++at)
    parts.push_back(at->second.clipped(range));
  return parts;
}

void MappingTable::remove(Range range, bool counted) {
  for (const Mapping& part : within(range)) {
    const Mapping whole = by_end_.extract(by_end_.upper_bound(part.range.begin)).mapped();
    set_flags(whole, counted ? MappingFact::kCounted : 0);
    insert(whole.clipped({0, range.begin}));
    insert(whole.clipped({range.end, UINT64_MAX}));
  }
}

std::vector<Mapping> MappingTable::take(pid_t thread, Range range) {
  std::vector<Mapping> parts = within(range);
  if (!parts.empty()) remove(range, count(thread, parts));
  return parts;
}

void MappingTable::set_flags(const Mapping& mapping, uint32_t flags) {
  if (mapping.position != 0)
    trace_.write_at(mapping.position + offsetof(MappingFact, flags), bytes_of(flags));
}

bool MappingTable::write_pages(const Mapping& mapping, const std::vector<abi::Extent>& extents,
                               bool prefaulted) {
  return extents.empty() ||
         trace_.append_fact(abi::PagesFact{{}, mapping.id, mapping.file->fact.id, 0, prefaulted, 0},
                            extents) != 0;
}

// When a part of a file's huge page is unmapped or discarded, the kernel takes all of it out of the page
// table.
Range MappingTable::with_huge_pages(const Mapping& part) const {
  const uint64_t huge = page_size() / sizeof(uint64_t) * page_size();
  const Range whole = by_end_.upper_bound(part.range.begin)->second.range;
  return {std::max(whole.begin, part.range.begin / huge * huge),
          std::min(whole.end, (part.range.end + huge - 1) / huge * huge)};
}

bool MappingTable::count(pid_t thread, const std::vector<Mapping>& parts) {
  constexpr size_t kMostExtents = 128;
  if (parts.empty() || trace_.header().touch == abi::TouchMode::off) return false;
  const File pagemap(proc_path(thread, "pagemap"), O_RDONLY);
  bool whole = static_cast<bool>(pagemap);
  for (const Mapping& part : parts) {
    const uint64_t shift = part.offset - part.range.begin;
    const auto reaches = [&](abi::Extent run) {
      return run.end - shift > part.range.begin && run.begin - shift < part.range.end;
    };
    std::vector<abi::Extent> extents;
    const Range around = with_huge_pages(part);
    const auto found = [&](uint64_t begin, uint64_t end) {
      if (!extents.empty() && extents.back().end == begin + shift) {
        extents.back().end = end + shift;
        return;
      }
      // Of what lies around the part, only a run that reaches into it can be a huge page.
      if (!extents.empty() && !reaches(extents.back())) extents.pop_back();
      if (extents.size() == kMostExtents)
        whole = write_pages(part, std::exchange(extents, {}), false) && whole;
      extents.push_back({begin + shift, end + shift});
    };
    const bool seen =
        abi::for_each_present_run(pagemap.fd(), around.begin, around.end, page_size(), kSystemCall, found);
    if (!extents.empty() && !reaches(extents.back())) extents.pop_back();
    whole = write_pages(part, extents, false) && seen && whole;
  }
  // Once a thread that was killed has let go of its memory, a scan succeeds and finds nothing.
  uint64_t entry = 0;
  return whole && pagemap.read_at(&entry, sizeof entry, 0) == sizeof entry;
}

void MappingTable::count_for_the_last_time(pid_t thread) {
  for (const auto& [end, mapping] : by_end_) {
    if (count(thread, {mapping})) set_flags(mapping, MappingFact::kLive | MappingFact::kCounted);
  }
}

void MappingTable::resume_counting() {
  for (const auto& [end, mapping] : by_end_) set_flags(mapping, MappingFact::kLive);
}

void MappingTable::note_prefaulted(Range range) {
  for (const Mapping& part : within(range))
    write_pages(part, {{part.offset, part.offset + (part.range.end - part.range.begin)}}, true);
}

void MappingTable::set_stays_in_parent(Range range, bool stays) {
  for (const Mapping& part : within(range))
    by_end_.upper_bound(part.range.begin)->second.stays_in_parent = stays;
}

}  // namespace readshim::outside
