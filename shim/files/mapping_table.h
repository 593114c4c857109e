// The program's own file mappings, by address. The shim's are never here. Survives fork, as they do.
#pragma once

#include "shim/abi/mapped_pages.h"
#include "shim/abi/policy.h"
#include "shim/base/function_ref.h"
#include "shim/base/lock.h"

namespace readshim::shim {

using abi::kAllAddresses;
using abi::Range;

// What decides whether prefetching of a file is dropped; see core/no_prefetch.h.
struct PrefetchRules {
  const abi::Rule* rule = nullptr;  // null: never
  uint32_t matching = 0;            // under a switchboard, one of these is in force instead
};

struct Mapping {
  Range range = {};
  uint64_t offset = 0;
  abi::FileFact* file = nullptr;
  abi::MappingFact* fact = nullptr;
  uint64_t inode_key = 0;
  uint64_t birth_ns = 0;
  PrefetchRules prefetch = {};
  uint32_t id = 0;
  abi::Advice advice = abi::Advice::unset;
  bool exact = false;         // fault-around is off
  bool evicted = false;       // see eviction.h
  bool is_private = false;    // as the program asked for it
  bool made_private = false;  // the program asked for a shared mapping of a read-only descriptor
  bool hides_use = false;     // a copy, all of whose pages are present from the start
  bool stays_in_parent = false;
  bool is_surely_readable = false;  // only under `no-prefetch`

  uint32_t file_id() const { return file->id; }
  uint64_t file_size() const { return file->size; }
  bool stores_may_split() const { return is_private && !exact && !evicted; }
  // Of its fact, if it has one. Needs the Lock.
  void change_flags(uint32_t off, uint32_t on) const;
};

// Lock-free, because allocators pass by here with every anonymous range. May err towards true.
bool may_overlap_mapping(Range range);

// Visits the mappings that overlap `range`, whole.
void for_each_mapping(const Lock& lock, Range range, FunctionRef<void(Mapping&)> visit);
// Adds it, in place of anything in its range, and writes its fact.
void add_mapping(const Lock& lock, Mapping mapping);
// Removes the range; what is left of a mapping on either side stays. `counted`: its pages are in the trace.
void remove_mappings(const Lock& lock, Range range, bool counted);

// The mappings of a range, taken out of the table for a call that is about to unmap them. That call can wait
// for another thread, as under userfaultfd, so the Lock cannot be held across it. And a thread that is given
// the addresses next must find the table ready.
class LeavingMappings {
 public:
  LeavingMappings(const Lock& lock, Range range, bool counted);
  ~LeavingMappings();
  LeavingMappings(const LeavingMappings&) = delete;
  LeavingMappings& operator=(const LeavingMappings&) = delete;

  // From the lowest address.
  void for_each(FunctionRef<void(const Mapping&)> visit) const;
  // The call has left them where they were.
  void put_back(const Lock& lock) const;

  struct Link;

 private:
  Link* first_ = nullptr;
};

// Keeps those for which keep(mapping) is true, and writes their facts to the child's trace.
void inherit_mappings(FunctionRef<bool(Mapping&)> keep);

}  // namespace readshim::shim
