#include "analyzer/ptrace/mapping_table.h"

#include <algorithm>

#include "analyzer/base/machine.h"
#include "analyzer/ptrace/tracee.h"

namespace readshim::outside {

using abi::MappingFact;

void MappingTable::insert(Mapping mapping) {
  const Range range = mapping.range;
  if (range.begin >= range.end) return;
  mapping.position = trace_.append_fact(abi::live_fact_of(mapping));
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
    parts.push_back(abi::clipped(at->second, range));
  return parts;
}

void MappingTable::remove(Range range, bool counted) {
  for (const Mapping& part : within(range)) {
    const Mapping whole = by_end_.extract(by_end_.upper_bound(part.range.begin)).mapped();
    set_flags(whole, counted ? MappingFact::kCounted : 0);
    insert(abi::clipped(whole, {0, range.begin}));
    insert(abi::clipped(whole, {range.end, UINT64_MAX}));
  }
}

std::vector<Mapping> MappingTable::take(pid_t thread, Range range) {
  std::vector<Mapping> parts = within(range);
  if (!parts.empty()) remove(range, count(thread, range));
  return parts;
}

void MappingTable::set_flags(const Mapping& mapping, uint32_t flags) {
  if (mapping.position != 0)
    trace_.write_at(mapping.position + offsetof(MappingFact, flags), bytes_of(flags));
}

bool MappingTable::count(pid_t thread, Range range) {
  const std::vector<Mapping> parts = within(abi::huge_pages_around(range, page_size()));
  if (parts.empty() || trace_.header().touch == abi::TouchMode::off) return false;
  const File pagemap(proc_path(thread, "pagemap"), O_RDONLY);
  bool whole = static_cast<bool>(pagemap);
  for (const Mapping& part : parts) {
    const bool is_beside = part.range.end <= range.begin || range.end <= part.range.begin;
    const bool saw_all =
        abi::write_present_pages(trace_, whole_of(part), range, pagemap.fd(), page_size(), kSystemCall);
    whole = whole && (saw_all || is_beside);
  }
  // Once a thread that was killed has let go of its memory, a scan succeeds and finds nothing.
  uint64_t entry = 0;
  return whole && pagemap.read_at(&entry, sizeof entry, 0) == sizeof entry;
}

void MappingTable::count_folios(pid_t thread, Range range) {
  for (const Mapping& part : within(range)) {
    for (const auto& [end, other] : by_end_) {
      if (!other.is_of(part.file->fact.device, part.file->fact.inode)) continue;
      const Range same = abi::same_folios_in(other, part, page_size());
      if (same.begin < same.end) count(thread, same);
    }
  }
}

void MappingTable::count_earlier_pages(pid_t thread) {
  const File pagemap(proc_path(thread, "pagemap"), O_RDONLY);
  for (const Mapping& mapping : within(kAllAddresses)) {
    const auto list = [&](auto found) {
      return abi::for_each_present_run(pagemap.fd(), mapping.range.begin, mapping.range.end, page_size(),
                                       kSystemCall, found);
    };
    abi::write_pages(trace_, mapping, mapping.range, list, abi::Prefaulted::no, abi::FactKind::earlier);
  }
}

void MappingTable::note_lost_pages(uint64_t device, uint64_t inode) {
  // Adding a mapping in its own place ends the old one without a last count.
  for (const Mapping& part : within(kAllAddresses)) {
    if (part.is_of(device, inode)) add(part);
  }
}

void MappingTable::count_for_the_last_time(pid_t thread) {
  for (const auto& [end, mapping] : by_end_) {
    if (count(thread, mapping.range)) set_flags(mapping, MappingFact::kLive | MappingFact::kCounted);
  }
}

void MappingTable::resume_counting() {
  for (const auto& [end, mapping] : by_end_) set_flags(mapping, MappingFact::kLive);
}

void MappingTable::note_prefault(pid_t thread, Range range, uint64_t start, int64_t result) {
  const std::vector<Mapping> parts = within(range);
  if (parts.empty()) return;
  trace_.append_fact(abi::PrefaultFact{{}, 0, start, monotonic_ns()});
  const File pagemap =
      trace_.header().touch != abi::TouchMode::off ? File(proc_path(thread, "pagemap"), O_RDONLY) : File();
  for (const Mapping& part : parts)
    abi::write_prefaulted_pages(trace_, part, abi::Prefaulted::kept, result, pagemap.fd(), page_size(),
                                kSystemCall);
}

// The range may be only a part of a mapping, which then becomes a mapping of its own.
void MappingTable::set_stays_in_parent(pid_t thread, Range range, bool stays) {
  if (std::ranges::all_of(within(range), [&](const Mapping& part) { return part.stays_in_parent == stays; }))
    return;
  for (Mapping& part : take(thread, range)) {
    part.stays_in_parent = stays;
    add(part);
  }
}

}  // namespace readshim::outside
