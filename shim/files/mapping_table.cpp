#include "shim/files/mapping_table.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "shim/base/pool.h"
#include "shim/base/sys.h"
#include "shim/trace/facts.h"
#include "shim/trace/trace_file.h"

namespace readshim::shim {

struct LeavingMappings::Link {
  Mapping mapping;
  Link* next = nullptr;
};

namespace {

READSHIM_INHERITED Pool<LeavingMappings::Link> links;

// Sorted from the highest address down: the kernel hands them out that way, so most go on the end.
// An outgrown array stays mapped for readers who have no lock.
READSHIM_INHERITED std::atomic<Mapping*> mappings{nullptr};
READSHIM_INHERITED std::atomic<size_t> count{0};
READSHIM_INHERITED size_t capacity = 0;
READSHIM_INHERITED std::atomic<uint64_t> version{0};  // odd during a change
READSHIM_INHERITED uint32_t last_id = 0;

class Change {
 public:
  Change() { ++version; }
  ~Change() { ++version; }
  Change(const Change&) = delete;
  Change& operator=(const Change&) = delete;
};

// The index of the highest mapping that begins below `end`.
__attribute__((no_sanitize("thread"))) size_t first_below(const Mapping* all, size_t size, uint64_t end) {
  size_t low = 0;
  while (low < size) {
    const size_t middle = (low + size) / 2;
    if (all[middle].range.begin >= end) {
      low = middle + 1;
    } else {
      size = middle;
    }
  }
  return low;
}

void write_fact(Mapping& mapping) {
  mapping.fact = nullptr;
  if (mapping.file == nullptr) return;
  const uint32_t flags = (mapping.exact ? abi::MappingFact::kExact : 0) |
                         (mapping.evicted ? abi::MappingFact::kEvicted : 0) |
                         (mapping.hides_use ? abi::MappingFact::kCopied : 0);
  mapping.fact = writer.append_fact(abi::live_fact_of(mapping, flags));
}

bool make_room() {
  if (count < capacity) return true;
  const size_t larger = std::max<size_t>(capacity * 4, 1024);
  auto* moved = reinterpret_cast<Mapping*>(sys::allocate(larger * sizeof(Mapping)));
  if (moved == nullptr) return false;
  std::copy_n(mappings.load(), count.load(), moved);
  mappings = moved;
  capacity = larger;
  return true;
}

void insert(Mapping mapping) {
  if (mapping.range.begin >= mapping.range.end) return;
  write_fact(mapping);
  if (!make_room()) return;
  Mapping* all = mappings;
  const size_t index = first_below(all, count, mapping.range.end);
  std::copy_backward(all + index, all + count, all + count + 1);
  all[index] = mapping;
  ++count;
  const TraceWrite write;
  if (trace_header != nullptr) raise_to(shared(trace_header->peak_mappings), static_cast<uint32_t>(count));
}

}  // namespace

void Mapping::change_flags(uint32_t off, uint32_t on) const {
  if (fact == nullptr) return;
  const TraceWrite write;
  shared(fact->flags) = (fact->flags & ~off) | on;
}

__attribute__((no_sanitize("thread"))) bool may_overlap_mapping(Range range) {
  const uint64_t before = version;
  const size_t size = count;
  const Mapping* all = mappings;
  const size_t index = first_below(all, size, range.end);
  const bool overlaps = index < size && all[index].range.end > range.begin;
  std::atomic_thread_fence(kAcquire);
  return overlaps || before % 2 == 1 || version != before;
}

void for_each_mapping(const Lock& /*lock*/, Range range, FunctionRef<void(Mapping&)> visit) {
  Mapping* all = mappings;
  for (size_t i = first_below(all, count, range.end); i < count && all[i].range.end > range.begin; ++i)
    visit(all[i]);
}

void add_mapping(const Lock& lock, Mapping mapping) {
  remove_mappings(lock, mapping.range, false);
  if (mapping.id == 0) mapping.id = ++last_id;
  const Change change;
  insert(mapping);
}

void remove_mappings(const Lock& lock, Range range, bool counted) {
  Mapping above;
  Mapping below;
  size_t removed = 0;
  for_each_mapping(lock, range, [&](Mapping& mapping) {
    if (removed++ == 0) above = abi::clipped(mapping, {range.end, UINT64_MAX});
    below = abi::clipped(mapping, {0, range.begin});
    mapping.change_flags(abi::MappingFact::kLive | abi::MappingFact::kCounted,
                         counted ? abi::MappingFact::kCounted : 0);
  });
  if (removed == 0) return;
  const Change change;
  Mapping* first = mappings + first_below(mappings, count, range.end);
  std::copy(first + removed, mappings + count, first);
  count -= removed;
  insert(above);
  insert(below);
}

LeavingMappings::LeavingMappings(const Lock& lock, Range range, bool counted) {
  if (range.begin >= range.end) return;
  for_each_mapping(lock, range, [&](const Mapping& mapping) {
    if (Link* link = links.take()) first_ = &(*link = {abi::clipped(mapping, range), first_});
  });
  remove_mappings(lock, range, counted);
}

LeavingMappings::~LeavingMappings() {
  while (first_ != nullptr) links.give(std::exchange(first_, first_->next));
}

void LeavingMappings::for_each(FunctionRef<void(const Mapping&)> visit) const {
  for (const Link* link = first_; link != nullptr; link = link->next) visit(link->mapping);
}

void LeavingMappings::put_back(const Lock& lock) const {
  for_each([&](const Mapping& mapping) { add_mapping(lock, mapping); });
}

void inherit_mappings(FunctionRef<bool(Mapping&)> keep) {
  if (version % 2 == 1) count = 0;  // fork caught another thread in mid-change
  version = 0;
  Mapping* all = mappings;
  size_t kept = 0;
  for (Mapping& mapping : std::span(all, count.load())) {
    if (!keep(mapping)) continue;
    write_fact(mapping);
    all[kept++] = mapping;
  }
  count = kept;
}

}  // namespace readshim::shim
