// The rules for counting the pages of a program's file mappings, which every source of traces shares.
//
// A page counts as touched if it is present in the page tables. So the pages that a call may take out of them
// are counted before it, and so are those that it may fault in by itself.
//
// The kernel maps a file's huge page with one entry, and drops that entry when a call affects only a part of
// it, even a call such as mprotect. So a count also takes in the huge pages at the ends of the call's range.
//
// A `Mapping` here is a source's own type, with a `range` of addresses, an `offset`, an `id` and a file_id().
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

// For a call that keeps the pages of `range` but may split a mapping at its ends. Calls count(point) with an
// empty range at each end that may lie inside a huge page.
template <class Count>
void count_before_split(Range range, uint64_t page, Count count) {
  for (const uint64_t end : {range.begin, range.end}) {
    if (end % huge_page_size(page) != 0) count(Range{end, end});
  }
}

constexpr bool is_prefault_hint(int hint) { return hint == kMadvPopulateRead || hint == kMadvPopulateWrite; }

// Calls count(range) for what must be counted before madvise. MADV_COLD unmaps a large folio to split it.
// Most other hints set a flag of the mapping, and so may split the mapping.
template <class Count>
void count_before_hint(int hint, Range range, uint64_t page, Count count) {
  constexpr int kGuardInstall = 102;
  if (hint == MADV_DONTNEED || hint == MADV_REMOVE || hint == MADV_PAGEOUT || hint == MADV_COLD ||
      hint == kMadvDontneedLocked || hint == kGuardInstall || is_prefault_hint(hint)) {
    count(range);
  } else if (hint != MADV_WILLNEED) {
    count_before_split(range, page, count);
  }
}

// For the result, 0 or -errno, of a call that faults pages in. These two errors come after it has done some.
constexpr bool has_prefaulted(int64_t result) {
  return result == 0 || result == -EFAULT || result == -EAGAIN;
}
constexpr bool asks_to_populate(int flags) { return (flags & (MAP_POPULATE | MAP_NONBLOCK)) == MAP_POPULATE; }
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

template <class Mapping>
MappingFact live_fact_of(const Mapping& mapping, uint32_t flags = 0) {
  const auto [begin, end] = mapping.range;
  return {{}, mapping.id, mapping.file_id(), flags | MappingFact::kLive, begin, end - begin, mapping.offset};
}

enum class Pages : uint8_t { present, prefaulted, cached };

// list(found) calls found(begin, end) for runs of addresses in rising order, and returns whether it saw them
// all. This joins runs that touch, and writes those that reach into `range` as extents of the file. Returns
// whether they are all in the trace.
template <class Writer, class Mapping, class List>
bool write_pages(Writer& writer, const Mapping& mapping, Range range, Pages pages, List list) {
  const uint64_t shift = mapping.offset - mapping.range.begin;
  std::array<Extent, 32> extents{};
  size_t count = 0;
  bool is_whole = true;
  const auto flush = [&] {
    const PagesFact fact{{}, mapping.id, mapping.file_id(), 0, pages == Pages::prefaulted, 0};
    const FactKind kind = pages == Pages::cached ? FactKind::cached : FactKind::pages;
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

// Writes the runs of present pages that reach into `range`, as far as the ends of the huge pages around it.
// For an empty range, only a huge page matters. `pagemap` and `call` are as for for_each_present_run().
template <class Writer, class Mapping, class Call>
bool write_present_pages(Writer& writer, const Mapping& mapping, Range range, int pagemap, uint64_t page,
                         Call call) {
  const uint64_t huge = huge_page_size(page);
  const Range part = clipped(mapping, range).range;
  const Range around = clipped(mapping, {round_down(part.begin, huge), round_up(part.end, huge)}).range;
  const bool is_split = part.begin == part.end;
  if (is_split && writer.splits_left == 0) return false;
  uint64_t present = 0;
  const bool is_whole = write_pages(writer, mapping, part, Pages::present, [&](auto found) {
    const auto add = [&](uint64_t begin, uint64_t end) {
      present += end - begin;
      found(begin, end);
    };
    return for_each_present_run(pagemap, around.begin, around.end, page, call, add, is_split);
  });
  if (is_split && present > 0) --writer.splits_left;
  return is_whole;
}

// From now on, presence in `range` says nothing about use.
template <class Writer, class Mapping>
void write_prefaulted_pages(Writer& writer, const Mapping& mapping, Range range) {
  const Range part = clipped(mapping, range).range;
  write_pages(writer, mapping, part, Pages::prefaulted, [&](auto found) {
    found(part.begin, part.end);
    return true;
  });
}

}  // namespace readshim::abi
