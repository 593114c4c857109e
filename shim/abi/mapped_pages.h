// The rules for counting the pages of a program's file mappings, which every source of traces shares.
//
// A page counts as touched if it is present in the page tables. So the pages that a call may take out of them
// are counted before it, and so are those that it may fault in by itself.
//
// The kernel maps a file's huge page with one entry, and drops that entry when a call affects only a part of
// it, even a call such as mprotect. So a count also takes in the huge pages at the ends of the call's range.
//
// A `Mapping` here is a source's own type, with a `range` of addresses, an `offset`, an `id`, a file_id(), a
// file_size(), and stores_may_split(), which is true if it is private and may have huge pages.
#pragma once

#include <sys/mman.h>

#include <cerrno>

#include "shim/abi/kernel.h"
#include "shim/abi/record_writer.h"

namespace readshim::abi {

using Range = Extent;  // of addresses
inline constexpr Range kAllAddresses{0, UINT64_MAX};

// The whole pages that a call is about. Empty if the kernel will refuse the address.
constexpr Range pages_at(uint64_t address, uint64_t length, uint64_t page) {
  const uint64_t end = address + round_up(length, page);
  return address % page == 0 && end > address ? Range{address, end} : Range{};
}
// The same for mlock, which takes any address.
constexpr Range pages_around(uint64_t address, uint64_t length, uint64_t page) {
  return pages_at(round_down(address, page), length + address % page, page);
}
// As much as one page of page-table entries maps.
constexpr uint64_t huge_page_size(uint64_t page) { return page / sizeof(uint64_t) * page; }

// The mappings in this range may share a huge page with `range`, since the kernel joins adjacent ones.
constexpr Range huge_pages_around(Range range, uint64_t page) {
  const uint64_t huge = huge_page_size(page);
  return {round_down(range.begin, huge), std::max(range.end, round_up(range.end, huge))};
}

// For a call that keeps the pages of `range` but may split a mapping at its ends. Calls count(point) with an
// empty range at each end that may lie inside a huge page.
template <class Count>
void count_before_split(Range range, uint64_t page, Count count) {
  for (const uint64_t end : {range.begin, range.end}) {
    if (end % huge_page_size(page) != 0) count(Range{end, end});
  }
}

constexpr bool is_prefault_hint(int hint) { return hint == kMadvPopulateRead || hint == kMadvPopulateWrite; }
constexpr bool is_prefetch_hint(int hint) { return hint == kMadvPopulateRead || hint == MADV_WILLNEED; }

// These hints split, drop or replace the file's folios, which takes each folio out of every mapping, whole.
// See same_folios_in().
constexpr bool is_hint_on_folios(int hint) {
  return hint == MADV_COLD || hint == MADV_PAGEOUT || hint == MADV_REMOVE || hint == kMadvCollapse;
}

// Calls count(range) for what must be counted before any other hint. Most set a flag of the mapping, and so
// may split the mapping.
template <class Count>
void count_before_hint(int hint, Range range, uint64_t page, Count count) {
  if (hint == MADV_DONTNEED || hint == kMadvDontneedLocked || hint == kMadvGuardInstall ||
      is_prefault_hint(hint)) {
    count(range);
  } else if (hint != MADV_WILLNEED) {
    count_before_split(range, page, count);
  }
}

// For the result of madvise, 0 or -errno. The kernel reports a hole only after it has done the rest.
constexpr bool changes_inheritance(int hint, int64_t result) {
  return (hint == MADV_DONTFORK || hint == MADV_DOFORK) && (result == 0 || result == -ENOMEM);
}

// For the result, 0 or -errno, of a call that faults pages in. These two errors come after it has done some.
constexpr bool has_prefaulted(int64_t result) {
  return result == 0 || result == -EFAULT || result == -EAGAIN;
}
constexpr bool asks_to_populate(int flags) { return (flags & (MAP_POPULATE | MAP_NONBLOCK)) == MAP_POPULATE; }
// MAP_POPULATE does more than fetch pages if the mapping is locked, or if it is private and writable: each
// page then becomes the process's own at once, and no longer shows what is written to the file.
constexpr bool only_prefetches(int flags, int protection) {
  const bool makes_copies = (flags & MAP_TYPE) == MAP_PRIVATE && (protection & PROT_WRITE) != 0;
  return asks_to_populate(flags) && (flags & MAP_LOCKED) == 0 && !makes_copies;
}
// Whether a mapping's last page is that of the file.
constexpr bool ends_with_file(uint64_t offset, uint64_t length, uint64_t file_size, uint64_t page) {
  return round_up(offset + length, page) == round_up(file_size, page);
}
// Whether mlockall faults in the mappings that `which` names: MCL_CURRENT or MCL_FUTURE.
constexpr bool mlockall_prefaults(int flags, int which) { return (flags & (which | MCL_ONFAULT)) == which; }
constexpr uint64_t mmap_detail(int flags, int protection) {
  return uint64_t{static_cast<uint32_t>(flags)} << 8 | (protection & 0xff);
}

// The part of a mapping that lies in `range`.
template <class Mapping>
Mapping clipped(Mapping mapping, Range range) {
  const uint64_t begin = std::max(mapping.range.begin, range.begin);
  mapping.offset += begin - mapping.range.begin;
  mapping.range = {begin, std::min(mapping.range.end, range.end)};
  return mapping;
}

// The addresses at which `other`, a mapping of the same file, may have the folios of `part`. May be empty.
template <class Mapping>
Range same_folios_in(const Mapping& other, const Mapping& part, uint64_t page) {
  const auto end_of = [](const Mapping& each) { return each.offset + (each.range.end - each.range.begin); };
  const Extent folios = huge_pages_around({part.offset, end_of(part)}, page);
  const uint64_t begin = std::max(folios.begin, other.offset);
  const uint64_t end = std::min(folios.end, end_of(other));
  const uint64_t shift = other.range.begin - other.offset;
  return begin < end ? Range{begin + shift, end + shift} : Range{};
}

// Where a part of `old` is once mremap has made that into `now`. Empty if it was cut off.
template <class Mapping>
Mapping remapped(Mapping part, Range old, Range now) {
  const uint64_t shift = now.begin - old.begin;
  const uint64_t end = part.range.end == old.end ? now.end : std::min(part.range.end + shift, now.end);
  part.range = {std::min(part.range.begin + shift, end), end};
  return part;
}

template <class Mapping>
MappingFact live_fact_of(const Mapping& mapping, uint32_t flags = 0) {
  const auto [begin, end] = mapping.range;
  return {{}, mapping.id, mapping.file_id(), flags | MappingFact::kLive, begin, end - begin, mapping.offset};
}

// list(found) calls found(begin, end) for runs of addresses in rising order, and returns whether it saw them
// all. This joins runs that touch, and writes those that reach into `range` as extents of the file. Returns
// whether they are all in the trace.
template <class Writer, class Mapping, class List>
bool write_pages(Writer& writer, const Mapping& mapping, Range range, List list,
                 Prefaulted prefaulted = Prefaulted::no, FactKind kind = FactKind::pages) {
  const uint64_t shift = mapping.offset - mapping.range.begin;
  std::array<Extent, 32> extents{};
  size_t count = 0;
  bool is_whole = true;
  const auto flush = [&] {
    const PagesFact fact{{}, mapping.id, mapping.file_id(), 0, prefaulted, 0};
    if (count > 0 && !writer.append_fact(fact, std::span(extents.data(), count), kind)) is_whole = false;
    count = 0;
  };
  Range run{};
  const auto end_run = [&] {
    if (run.end > range.begin && run.begin < range.end)
      extents[count++] = {run.begin + shift, run.end + shift};
    if (count == extents.size()) flush();
  };
  const bool saw_all = list([&](uint64_t begin, uint64_t end) {
    if (begin != run.end) end_run();
    run = {begin != run.end ? begin : run.begin, end};
  });
  end_run();
  flush();
  return saw_all && is_whole;
}

// The first store to a huge page of a private mapping drops its entry, with no call that could be counted
// before. All that stays is the copy of one page, so the whole huge page around a copy may have been touched.
template <class Writer, class Mapping, class Call>
bool write_pages_around_copies(Writer& writer, const Mapping& mapping, Range around, int pagemap,
                               uint64_t page, Call call) {
  const uint64_t shift = mapping.offset - mapping.range.begin;
  const uint64_t end_of_huge_pages = round_down(mapping.file_size(), huge_page_size(page));
  return write_pages(writer, mapping, around, [&](auto found) {
    uint64_t done = around.begin;
    const auto widen = [&](uint64_t begin, uint64_t end) {
      const Range huge = clipped(mapping, huge_pages_around({begin, end}, page)).range;
      begin = std::max(huge.begin, done);
      const uint64_t last = std::min(huge.end + shift, end_of_huge_pages);
      if (begin + shift < last) found(begin, done = last - shift);
    };
    return for_each_present_run(pagemap, around.begin, around.end, page, call, widen, Present::copied);
  });
}

// Call it for each mapping in huge_pages_around(range). Writes the runs of present pages that reach into
// `range`, as far as the ends of the huge pages around it. If the mapping has no page in `range`, only a huge
// page matters. `pagemap` and `call` are as for for_each_present_run().
template <class Writer, class Mapping, class Call>
bool write_present_pages(Writer& writer, const Mapping& mapping, Range range, int pagemap, uint64_t page,
                         Call call) {
  const Range around = clipped(mapping, huge_pages_around(range, page)).range;
  const bool may_be_huge = (mapping.range.begin - mapping.offset) % huge_page_size(page) == 0;
  Range part = clipped(mapping, range).range;
  const bool is_split = part.begin >= part.end;
  if (is_split && !may_be_huge) return true;
  if (is_split && writer.splits_left == 0) return false;
  if (is_split) part = {around.begin, around.begin + page};
  uint64_t present = 0;
  const bool is_whole = write_pages(writer, mapping, part, [&](auto found) {
    const auto add = [&](uint64_t begin, uint64_t end) {
      present += end - begin;
      found(begin, end);
    };
    return for_each_present_run(pagemap, around.begin, around.end, page, call, add,
                                is_split ? Present::huge : Present::all);
  });
  if (is_split && present > 0) --writer.splits_left;
  if (is_split || !may_be_huge || !mapping.stores_may_split()) return is_whole;
  return write_pages_around_copies(writer, mapping, around, pagemap, page, call) && is_whole;
}

// For a part of a mapping that a call has just tried to fault in. Even a call that fails may have done some,
// so this writes what is present. Where that cannot be seen, it goes by the call's result.
template <class Writer, class Mapping, class Call>
void write_prefaulted_pages(Writer& writer, const Mapping& part, Prefaulted how, int64_t result, int pagemap,
                            uint64_t page, Call call) {
  const auto list = [&](auto found) {
    const auto [begin, end] = part.range;
    if (!for_each_present_run(pagemap, begin, end, page, call, found) && has_prefaulted(result))
      found(begin, end);
    return true;
  };
  write_pages(writer, part, part.range, list, how);
}

}  // namespace readshim::abi
