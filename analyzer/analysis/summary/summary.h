// What a trace adds up to. A figure that was not measured is an empty optional, never zero.
#pragma once

#include <cmath>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "analyzer/analysis/counting/byte_set.h"
#include "analyzer/analysis/counting/cache_curve.h"
#include "analyzer/analysis/counting/histogram.h"
#include "analyzer/analysis/summary/packed_calls.h"
#include "analyzer/analysis/summary/selection.h"
#include "analyzer/base/machine.h"
#include "analyzer/base/storage.h"
#include "analyzer/trace/program_kind.h"
#include "analyzer/trace/symbolizer.h"
#include "analyzer/trace/trace.h"

namespace readshim {

// Which way a figure can be wrong. The bits add up: too high and too low is an estimate.
enum class Accuracy : uint8_t { exact = 0, upper = 1, lower = 2, estimate = 3 };
constexpr Accuracy& operator|=(Accuracy& a, Accuracy b) {
  return a = static_cast<Accuracy>(static_cast<uint8_t>(a) | static_cast<uint8_t>(b));
}
constexpr bool has(Accuracy accuracy, Accuracy error) {
  return (static_cast<uint8_t>(accuracy) & static_cast<uint8_t>(error)) != 0;
}
inline const char* name_of(Accuracy accuracy) {
  return std::array{"exact", "upper", "lower", "estimate"}[static_cast<size_t>(accuracy)];
}
inline std::string qualifier(Accuracy accuracy) {
  return std::array{"", "at most ", "at least ", "about "}[static_cast<size_t>(accuracy)];
}

// Of the reads that have a record and returned data, or of the first touches of mappings.
struct Pattern {
  uint64_t sequential = 0;  // start where the last one ended
  uint64_t strided = 0;     // as far from the last one as that was from the one before
  uint64_t random = 0;
  uint64_t page_aligned = 0;

  void add(const Pattern& other);
  uint64_t reads() const { return sequential + strided + random; }
  // "sequential", "strided", "random" or "mixed"; empty without reads.
  std::string name() const;
};

// What `chunk` read.
struct ReadAheadFigures {
  std::array<uint64_t, 3> bytes{};  // of the pieces that the reader came to, by abi::Mechanism
  uint64_t started_bytes = 0;
  uint64_t depth = 0;  // the most reads that were ahead of one reader

  void add(const ReadAheadFigures& other);
  uint64_t bytes_by(abi::Mechanism mechanism) const { return bytes.at(static_cast<size_t>(mechanism)); }
  bool is_empty() const { return started_bytes == 0 && bytes == decltype(bytes){}; }
  // Put in flight, and never come to.
  uint64_t unused_bytes() const;
  // The one that kept more in flight, or `waited` if neither did.
  abi::Mechanism mechanism() const;
};

struct HintCount {
  uint64_t calls = 0;
  uint64_t overridden = 0;
};

// For one file, or summed over many.
struct Figures {
  uint64_t read_calls = 0;
  uint64_t read_bytes = 0;
  uint64_t rewritten_bytes = 0;
  uint64_t changed_bytes = 0;  // rewritten, and by a call other than the program's own
  uint64_t changed_calls = 0;
  uint64_t direct_bytes = 0;      // that went past the page cache
  uint64_t own_direct_calls = 0;  // reads on a descriptor that the program made O_DIRECT
  uint64_t advice_applied = 0;
  uint64_t failed_mmaps = 0;
  bool is_timed = true;  // false under ptrace, which leaves the next three empty
  double read_ns = 0;
  uint64_t longest_read_ns = 0;
  Histogram latency_ns;
  Histogram request_bytes;
  Pattern pattern;
  ReadAheadFigures read_ahead;
  std::map<abi::Op, uint64_t> calls;
  std::map<abi::Reason, uint64_t> fallbacks;       // calls
  std::map<abi::Reason, uint64_t> fallback_bytes;  // all that those calls returned

  uint64_t mapped_bytes = 0;
  uint64_t prefaulted_bytes = 0;
  std::optional<uint64_t> touched_bytes = 0;
  std::optional<uint64_t> mapping_touched_bytes = 0;  // the part that was reached through mappings
  Accuracy touched_accuracy = Accuracy::exact;
  std::optional<uint64_t> reread_bytes = 0;
  uint64_t first_touches = 0;  // faults, or new pieces in samples
  double timed_bytes = 0;      // of mappings, that those stand for
  Pattern mapping_pattern;

  // Of `preread`. A mapping that it declined or put back is also among the fallbacks.
  uint64_t loads = 0;
  uint64_t loaded_bytes = 0;
  uint64_t loaded_direct_bytes = 0;
  uint64_t declined_bytes = 0;
  uint64_t restored_bytes = 0;
  double load_ns = 0;

  // Adds all but the touched bytes, whose sum needs more care.
  void add(const Figures& other);
  bool has_all_latencies() const { return read_calls > 0 && latency_ns.count() == read_calls; }
  std::optional<double> read_seconds() const {
    return is_timed ? std::optional(read_ns / 1e9) : std::nullopt;
  }
};

inline constexpr uint32_t kNoGroup = UINT32_MAX;

// One file; or the sum of several that were folded, under the name of the busiest. See file_ledger.h.
struct FileSummary : TracedFile, Figures {
  uint32_t index = 0;         // in Trace::files
  uint32_t group = kNoGroup;  // a Group::id
  uint64_t members = 1;
  bool is_system = false;
  bool is_shared_memory = false;
  bool opened_writable = false;  // for reading and writing at once
  bool opened_to_write = false;
  bool opened_direct = false;
  abi::StrategyId strategy = abi::StrategyId::native;
  // How its logged mmap calls asked for it.
  bool mapped_read_only = false;
  bool mapped_otherwise = false;
  bool changed_while_stable = false;  // or while `preread` had a copy of it
  bool has_inexact_mapping = false;   // fault-around may have mapped pages that were not touched
  bool evicted_to_count = false;
  bool modified_in_run = false;
  bool is_cut_to_window = false;  // its calls are; what was cached is of the whole run
  bool was_capped = false;        // so its pages may have come and gone
  uint64_t unplaced_bytes = 0;    // read, but we know only roughly where
  std::optional<uint64_t> hole_bytes;
  std::optional<uint64_t> resident_at_end;
  std::optional<Storage> storage;  // for the busiest files, if they are on this machine
  std::map<std::string, HintCount> hints;
  ByteSet touched;
  ByteSet mapped;
  ByteSet mapping_touched;
  double unmapped_ns = INFINITY;  // when its last mapping went, if that is known
  // The offset of each fault, in order, and the touched bytes that it stands for.
  std::vector<std::pair<uint64_t, uint64_t>> fault_shares;
  // What the program's madvise calls left marked so.
  uint64_t advised_random_bytes = 0;
  uint64_t advised_sequential_bytes = 0;

  // Direct reads plus growth in the page cache: the kernel keeps no count for a file.
  std::optional<uint64_t> estimated_device_bytes() const;
  uint64_t size_each() const { return size / members; }
  uint64_t reads_each() const { return read_calls / members; }
};

struct Group : Figures {
  uint32_t id = 0;
  std::string name;
  uint64_t files = 0;
  uint64_t size = 0;
  bool is_system = false;  // all its files are
};

enum class FileUse : uint8_t { brief, scanned, scattered, mapped };
// Brief is a few reads for each time that a file is opened.
FileUse use_of(const Figures& figures, uint64_t files);
inline const char* name_of(FileUse use) {
  return std::array{"brief", "scanned", "scattered", "mapped"}[static_cast<size_t>(use)];
}

// A stretch of the run in which it was reading.
struct Phase : Window {
  uint64_t read_bytes = 0;
  double touched_bytes = 0;  // for the first time, in mappings; an estimate

  double throughput() const { return (static_cast<double>(read_bytes) + touched_bytes) / seconds(); }
  Accuracy accuracy() const {
    return touched_bytes > static_cast<double>(read_bytes) / 100 ? Accuracy::estimate : Accuracy::exact;
  }
};

struct ProcessSummary {
  std::string host;
  uint32_t pid = 0;
  uint32_t parent_pid = 0;
  unsigned depth = 0;
  std::vector<std::string> command;
  abi::Ending ending = abi::Ending::none;
  uint64_t read_calls = 0;
  uint64_t read_bytes = 0;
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

struct UntracedProgram {
  InspectedProgram program;  // of kind `ordinary` if the cause is not in the file
  abi::Obstacle obstacle = abi::Obstacle::none;
  uint64_t starts = 0;
  // The most that it can have read, by the kernel's count for the processes that started it.
  std::optional<uint64_t> most_read_bytes = {};
  bool is_small_helper = false;  // that is next to nothing, beside the work of others
};

enum class Severity : uint8_t { error, warning, info };
inline const char* name_of(Severity severity) {
  return std::array{"error", "warning", "info"}[static_cast<size_t>(severity)];
}

struct Finding {
  std::string id;
  Severity severity = Severity::info;
  std::string message;       // printable: the evidence, then the reason
  std::string command = {};  // what to run next
};

enum class TouchSource : uint8_t { none, faults, samples };

struct Summary {
  std::unique_ptr<SetBudget> budget = std::make_unique<SetBudget>();
  std::shared_ptr<const Trace> trace;

  std::vector<std::string> command;
  std::vector<std::string> options;  // see RunNotes
  bool command_is_whole = true;      // the shim keeps only the start of a long one
  std::string folder;                // where the command ran, if that is known and is not the current one
  std::string input;
  bool had_nameless_input = false;
  std::string policy_text;  // as the trace has it
  Policy policy;            // `native` if that is empty, or from a later version
  std::vector<std::string> hosts;
  bool traced = true;  // false if no process left a trace, so that no total is known
  bool filtered = false;
  abi::LogMode log = abi::LogMode::calls;
  abi::TouchMode touch = abi::TouchMode::bound;
  std::optional<Window> window;  // the figures are of this part only
  bool is_cut_by_hand = false;   // and not to the load, for which the launcher has counts of its own
  double wall_seconds = 0;       // of the window, if there is one
  std::optional<int> exit_status;

  Figures totals;
  std::vector<FileSummary> files;  // the program's before the system's, and the busiest first
  size_t folded_entries = 0;       // the last of `files`, in no order
  struct Folded {
    uint32_t index;
    uint32_t group;
    bool is_system;
  };
  std::vector<Folded> folded;              // in the same order as `files`
  std::vector<PackedCalls> packed_calls;   // by index
  std::vector<FileSummary> shared_memory;  // in no total
  std::vector<Group> groups;
  GroupRule::By grouped_by = GroupRule::By::use;
  std::optional<std::vector<Phase>> phases;
  std::vector<ProcessSummary> processes;  // each before its children
  std::vector<CallSite> call_sites;  // by time in reads, or by faults where mappings are most of the work
  TouchSource touch_source = TouchSource::none;
  std::string no_faults;  // why it is the samples, unless they were asked for
  uint64_t missed_touches = 0;
  std::optional<CacheCurve> cache_curve;
  Accuracy cache_accuracy = Accuracy::exact;  // of its need

  // Of all files, whatever the filter.
  uint64_t all_read_bytes = 0;  // in the same time as unseen_bytes
  std::optional<uint64_t> device_bytes;
  std::optional<uint64_t> unseen_bytes;
  std::optional<uint64_t> minor_faults;
  std::optional<uint64_t> major_faults;
  std::optional<uint64_t> swap_bytes;
  std::optional<uint64_t> memory_bytes;
  std::optional<CapUsage> cap;
  bool was_reclaimed = false;   // by the cap
  uint64_t bytes_past_cap = 0;  // of files, cached at the end at the charge of others
  uint64_t trace_bytes = 0;
  uint64_t load_memory_bytes = 0;  // the most that the copies of one process took at once
  std::optional<uint64_t> peak_mappings;
  std::optional<uint64_t> max_map_count;
  std::optional<uint64_t> peak_descriptors;
  std::optional<uint64_t> descriptor_limit;

  // What is missing.
  uint32_t gaps = 0;
  uint64_t dropped_calls = 0;
  uint64_t lost_calls = 0;      // of those, the ones that are not in any file's totals
  uint64_t timeless_reads = 0;  // counted in the window, although they have no record to place them
  uint64_t lost_children = 0;
  uint64_t unfinished_processes = 0;
  bool launcher_missed_processes = false;  // its counts of CPU time, faults and device bytes lack some
  bool throughput_is_known = true;         // false if missed_much(), which is too slow to ask for each file
  std::vector<std::string> problems;
  std::vector<UntracedProgram> untraced;
  std::vector<std::string> changed_modules;
  std::vector<std::string> unmatched_globs;

  std::vector<Finding> findings;

  std::span<const FileSummary> single_files() const {
    return std::span(files).first(files.size() - folded_entries);
  }
  uint64_t file_count() const { return single_files().size() + folded.size() + shared_memory.size(); }
  // Not the system's, or else asked for by name.
  bool is_own(const FileSummary& file) const { return !file.is_system || filtered; }
  bool is_by_ptrace() const { return (gaps & abi::kByPtrace) != 0; }
  bool is_under_load() const { return window && !is_cut_by_hand; }
  bool complete() const;
  bool uses_mappings() const { return totals.mapping_touched_bytes.value_or(0) > totals.read_bytes; }
  bool has_material_unseen_bytes() const;
  // Other than a small helper.
  bool has_untraced_program() const;
  // Whether the program may have read what no total holds.
  bool missed_reads() const;
  // Whether that may be so much that the totals say little.
  bool missed_much() const;
  // By io_uring or AIO, which neither the shim nor the kernel counts.
  bool reads_asynchronously() const;
  // A large file with no read, in a program that has liburing, whose system calls are inline.
  const FileSummary* idle_file_beside_liburing() const;
  // Of the totals, or of one file.
  std::optional<double> throughput(const Figures& figures) const;
  Accuracy throughput_accuracy() const;
  std::optional<double> read_amplification() const;
};

}  // namespace readshim
