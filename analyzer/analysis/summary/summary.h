// What a trace adds up to. A figure that was not measured is unknown, never zero.
#pragma once

#include <functional>
#include <memory>
#include <span>

#include "analyzer/analysis/counting/cache_curve.h"
#include "analyzer/analysis/summary/coverage.h"
#include "analyzer/analysis/summary/file_summary.h"
#include "analyzer/analysis/summary/packed_calls.h"
#include "analyzer/analysis/summary/run_facts.h"
#include "analyzer/analysis/summary/selection.h"
#include "analyzer/base/machine.h"
#include "analyzer/trace/symbolizer.h"

namespace readshim {

// A stretch of the run in which it was reading.
struct Phase : Window {
  uint64_t read_bytes = 0;
  double touched_bytes = 0;  // for the first time, in mappings; an estimate

  Quantity throughput() const;
};

struct ProcessSummary {
  std::string host;
  uint32_t pid = 0;
  uint32_t parent_pid = 0;
  unsigned depth = 0;
  std::vector<std::string> command;
  abi::Ending ending = abi::Ending::none;
  std::optional<uint64_t> read_calls = {};  // these two are unknown if it was hidden from the tracer
  std::optional<uint64_t> read_bytes = {};
  uint64_t rewritten_bytes = 0;
  std::optional<double> read_seconds = {};
};

struct CallSite {
  std::vector<SourceFrame> frames;  // innermost first
  uint64_t read_calls = 0;
  uint64_t read_bytes = 0;
  double read_ns = 0;
  uint64_t mmap_calls = 0;
  uint64_t mmap_bytes = 0;
  uint64_t faults = 0;  // first touches of mapped pages
  double fault_bytes = 0;
};

// Where the times of first touches came from.
struct TouchTiming {
  enum class Source : uint8_t { none, faults, samples };
  Source source = Source::none;
  std::string no_faults;  // why it is the samples, unless they were asked for
  uint64_t missed = 0;
};

// The files that have no entry of their own in Summary::files; see tally/file_ledger.h.
struct Folding {
  struct File {
    uint32_t index;
    uint32_t group;
    bool is_system;
  };
  std::vector<File> files;         // the busiest first
  std::vector<PackedCalls> calls;  // by index
  size_t entries = 0;              // that stand for them: the last of Summary::files, in no order
};

// The bytes that were used through mappings of the program's own files.
struct MappingWork {
  uint64_t in_all = 0;
  // Without the pages that a server had touched before its load. Whether the load used those too is not seen.
  uint64_t in_scope = 0;
  Accuracy accuracy = Accuracy::exact;  // of the count of pages
};

struct Summary {
  std::unique_ptr<SetBudget> budget = std::make_unique<SetBudget>();
  std::shared_ptr<const Trace> trace;
  Invocation run;
  Scope scope;
  Coverage coverage;
  Resources used;
  double wall_seconds = 0;            // of the window, if there is one
  double reading_seconds = INFINITY;  // the most of that in which some read was under way

  Figures totals;
  std::vector<FileSummary> files;  // the program's before the system's, and the busiest first
  Folding folded;
  std::vector<FileSummary> shared_memory;  // in no total
  std::vector<Group> groups;
  std::optional<std::vector<Phase>> phases;
  std::vector<ProcessSummary> processes;  // each before its children
  std::vector<CallSite> call_sites;  // by time in reads, or by faults where mappings are most of the work
  std::vector<std::string> changed_modules;  // whose frames can no longer be named
  TouchTiming touch_timing;
  std::optional<CacheCurve> cache_curve;
  Amount cache_need;
  bool cache_need_is_growing = false;  // a longer run would need more

  std::span<const FileSummary> single_files() const {
    return std::span(files).first(files.size() - folded.entries);
  }
  uint64_t file_count() const { return single_files().size() + folded.files.size() + shared_memory.size(); }
  const Group* group_named(const std::string& name) const;  // null if there is none
  bool uses_mappings() const { return totals.mapping_touched_bytes.value_or(0) > totals.read_bytes; }
  // Of the files that are not the system's.
  uint64_t mapping_work() const;
  MappingWork scoped_mapping_work() const;
  // Figures::mapping_work(), less what came before a server's load. All of it, if first touches have no
  // times.
  uint64_t mapping_work_in_scope(const Figures& figures) const;
  // When the window of a server's trace was: "under the load".
  const char* stretch_in_words() const;
  // Whether the run's times say how fast it read.
  bool is_timed() const {
    return coverage.saw(Seen::most) && coverage.timeless_reads == 0 && !run.is_by_ptrace;
  }
  // Of the totals, or of a part of them.
  std::optional<double> bytes_per_second(const Figures& figures) const;
  Quantity throughput() const;
  Quantity read_amplification() const;
  // Whether much of the program's data had to come from the device, because it was not cached at the start.
  bool was_cold() const;
  // Of the file's device, during the run.
  std::optional<uint64_t> read_ahead_of(const FileSummary& file) const;
  // The shim cannot evict the files whose reads it does not see.
  bool may_have_stayed_cached() const { return !coverage.saw(Seen::most); }
  // On the storage of --device, where that is estimated.
  std::optional<TimeEstimate> estimated_time() const;
};

// The program's own files that pass a test, added up.
struct FileSet {
  explicit FileSet(const Summary& summary, const std::function<bool(const FileSummary&)>& test = {});
  // Printable: "/data/a.db", or "/data/1.sst and 7 other files".
  std::string name() const;

  std::vector<const FileSummary*> files;
  uint64_t count = 0;  // more than those, if some are folded
  uint64_t size = 0;   // of those that are used
  Figures sum;
};

}  // namespace readshim
