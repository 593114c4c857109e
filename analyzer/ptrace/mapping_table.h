// One image's file mappings, and the counting of their present pages.
#pragma once

#include <map>
#include <vector>

#include "analyzer/ptrace/file_names.h"
#include "shim/abi/mapped_pages.h"

namespace readshim::outside {

using abi::kAllAddresses;
using abi::Range;

struct Mapping {
  Range range = {};
  uint64_t offset = 0;
  FileNames::Name file = {};
  bool is_private = false;
  uint32_t id = 0;  // 0: not in the table yet
  bool stays_in_parent = false;
  uint64_t position = 0;  // of its fact

  uint32_t file_id() const { return file->fact.id; }
  uint64_t file_size() const { return file->fact.size; }
  bool stores_may_split() const { return is_private; }
  bool is_of(uint64_t device, uint64_t inode) const {
    return file->fact.device == device && file->fact.inode == inode;
  }
};

class MappingTable {
 public:
  explicit MappingTable(TraceWriter& trace) : trace_(trace) {}

  // Replaces whatever was there.
  void add(Mapping mapping);
  void inherit(const MappingTable& parent, FileNames& names);
  // The parts of mappings that lie in the range.
  std::vector<Mapping> within(Range range) const;
  // Counts their pages, and removes and returns them.
  std::vector<Mapping> take(pid_t thread, Range range);

  // Writes down which pages are present, and returns whether it saw them all.
  bool count(pid_t thread, Range range);
  // The same for every mapping of the folios that `range` maps, wherever it is.
  void count_folios(pid_t thread, Range range);
  // Writes down which pages are present as `attach` begins.
  void count_earlier_pages(pid_t thread);
  // For a mapping that is found to be gone.
  void forget(Range range) { remove(range, false); }
  // The file's pages have left the page tables uncounted, so its touched bytes are a lower bound.
  void note_lost_pages(uint64_t device, uint64_t inode);
  // Before exec or exit.
  void count_for_the_last_time(pid_t thread);
  // After an exec that failed.
  void resume_counting();

  // For a call that began at `start` and has just returned.
  void note_prefault(pid_t thread, Range range, uint64_t start, int64_t result);
  void set_stays_in_parent(pid_t thread, Range range, bool stays);

 private:
  Mapping& whole_of(const Mapping& part) { return by_end_.upper_bound(part.range.begin)->second; }
  void insert(Mapping mapping);
  void remove(Range range, bool counted);
  void set_flags(const Mapping& mapping, uint32_t flags);

  TraceWriter& trace_;
  std::map<uint64_t, Mapping> by_end_;
  uint32_t last_id_ = 0;
};

}  // namespace readshim::outside
