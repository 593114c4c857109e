// The figures of one file and of a group of files, with all else that is known of them.
#pragma once

#include <bitset>
#include <cmath>
#include <vector>

#include "analyzer/analysis/counting/byte_set.h"
#include "analyzer/analysis/summary/figures.h"
#include "analyzer/base/storage.h"
#include "analyzer/trace/trace.h"

namespace readshim {

inline constexpr uint32_t kNoGroup = UINT32_MAX;

struct HintCount {
  uint64_t calls = 0;
  uint64_t overridden = 0;
  uint64_t dropped = 0;
};

// Pages that a call faulted in before anything had touched them, and the time that the whole call took.
struct Prefault : Window {
  abi::Extent extent = {};

  double bytes() const { return static_cast<double>(extent.end - extent.begin); }
};

// One file; or the sum of several that were folded, under the name of the busiest. See file_ledger.h.
struct FileSummary : TracedFile, Figures {
  uint32_t index = 0;         // in Trace::files
  uint32_t group = kNoGroup;  // a Group::id
  uint64_t members = 1;
  bool is_system = false;  // not the program's data; see Scope
  bool is_shared_memory = false;
  bool opened_writable = false;  // for reading and writing at once
  bool opened_to_write = false;
  bool opened_direct = false;
  abi::StrategyId strategy = abi::StrategyId::native;
  // How its logged mmap calls asked for it.
  bool mapped_read_only = false;
  bool mapped_private_writable = false;  // to its end, as `preread` requires
  bool mapped_otherwise = false;
  bool changed_while_stable = false;  // or while `preread` had a copy of it
  bool has_inexact_mapping = false;   // fault-around may have mapped pages that were not touched
  bool prefault_hides_use = false;    // so the prefaulted pages count as touched
  bool lacks_last_count = false;      // of a mapping, as when its process was killed
  bool evicted_to_count = false;
  bool modified_in_run = false;
  bool is_cut_to_window = false;  // its calls are; what was cached is of the whole run
  bool was_capped = false;        // so its pages may have come and gone
  bool counts_fetches = true;     // its file system; see abi::FileSystem
  uint64_t unplaced_bytes = 0;    // read, but we know only roughly where
  std::optional<uint64_t> hole_bytes;
  std::optional<uint64_t> resident_at_end;
  std::optional<Storage> storage;          // for the busiest files, if they are on this machine
  std::map<std::string, HintCount> hints;  // by their names, for a report
  bool has_order_hint = false;  // the program said at some time that its use is random or sequential
  abi::Advice descriptor_hint = abi::Advice::normal;    // the last that it gave by posix_fadvise
  std::bitset<abi::kAdviceNames.size()> policy_advice;  // by abi::Advice
  ByteSet touched;
  ByteSet mapped;
  ByteSet mapping_touched;
  std::vector<abi::Extent> present_before;  // as `attach` began
  double unmapped_ns = INFINITY;            // when its last mapping went, if that is known
  // The offset of each fault, in order, and the touched bytes that it stands for.
  std::vector<std::pair<uint64_t, uint64_t>> fault_shares;
  std::vector<Prefault> prefaults;  // that hide use, and have a time
  // What the program's madvise calls left marked so.
  uint64_t advised_random_bytes = 0;
  uint64_t advised_sequential_bytes = 0;

  // Direct reads plus growth in the page cache: the kernel keeps no count for a file.
  std::optional<uint64_t> estimated_device_bytes() const;
  bool was_warm() const { return size > 0 && resident_at_first_use >= 0.8 * size; }
  bool was_cold() const { return resident_at_first_use && resident_at_first_use < 0.5 * size; }
  // Mostly by sendfile and its kin, which no strategy can serve.
  bool is_copied_in_kernel() const;
  // For the way in which it is mostly used, by the program or by the policy. `advice` is random or
  // sequential.
  bool was_advised(abi::Advice advice) const;
  uint64_t size_each() const { return size / members; }
  uint64_t reads_each() const { return read_calls / members; }
};

struct Group : Figures {
  uint32_t id = 0;
  std::string name;
  uint64_t files = 0;
  uint64_t size = 0;
  bool is_system = false;  // all its files are

  // Under the default grouping, all are but the leftovers, whose names are in brackets.
  bool is_glob() const { return name.starts_with('/'); }
};

// The sum over files, with touched bytes that are unknown when most of them were not measured.
Figures add_up(const std::vector<const FileSummary*>& files);

}  // namespace readshim
