// What the calls and mappings of one file, or of many, add up to.
#pragma once

#include <array>
#include <map>
#include <optional>
#include <string>

#include "analyzer/analysis/counting/histogram.h"
#include "analyzer/analysis/counting/pattern.h"
#include "analyzer/base/figure.h"
#include "shim/abi/trace_format.h"

namespace readshim {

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
  // What the program asked the kernel to prefetch, and the part of that which `no-prefetch` dropped.
  uint64_t prefetch_bytes = 0;
  uint64_t dropped_prefetch_bytes = 0;
  uint64_t dropped_prefetch_calls = 0;
  uint64_t prefetched_bytes = 0;  // the most that the calls which were not dropped can have fetched
  uint64_t eviction_hints = 0;    // calls by which it dropped pages from the cache
  uint64_t failed_mmaps = 0;
  bool is_timed = true;  // false under ptrace, which leaves the times empty
  double read_ns = 0;
  double slow_read_ns = 0;  // of that, in the reads that took too long for the page cache to have served them
  uint64_t slow_read_bytes = 0;
  double hint_ns = 0;  // in hints and in calls on mappings, any of which may fetch or copy pages
  double open_ns = 0;  // in opening, closing and seeking
  uint64_t longest_read_ns = 0;
  Histogram latency_ns;
  uint64_t reader_bits = 0;  // one for each thread that read or faulted, by its id
  Histogram request_bytes;
  Pattern pattern;
  ReadAheadFigures read_ahead;
  std::map<abi::Op, uint64_t> calls;
  std::map<abi::Reason, uint64_t> fallbacks;       // calls
  std::map<abi::Reason, uint64_t> fallback_bytes;  // all that those calls returned

  uint64_t mapped_bytes = 0;
  uint64_t prefaulted_bytes = 0;
  uint64_t present_before_bytes = 0;  // of the touched ones, as `attach` began
  Amount touched_bytes = 0;
  Amount mapping_touched_bytes = 0;  // the part that was reached through mappings
  // The range in which the touched bytes surely lie. It has no upper end if reads were missed.
  uint64_t least_touched_bytes = 0;
  std::optional<uint64_t> most_touched_bytes = 0;
  std::optional<uint64_t> reread_bytes = 0;
  uint64_t first_touches = 0;  // faults, or new pieces in samples
  double timed_bytes = 0;      // of mappings, that those and the prefaults stand for
  Pattern mapping_pattern;

  // Of `preread`. A mapping that it declined or put back is also among the fallbacks.
  uint64_t copies = 0;
  uint64_t loaded_bytes = 0;
  uint64_t loaded_direct_bytes = 0;
  uint64_t reused_bytes = 0;  // taken from earlier copies, and so not loaded again
  uint64_t declined_bytes = 0;
  uint64_t restored_bytes = 0;
  double copy_ns = 0;

  // Adds all but the touched bytes, whose sum needs more care.
  void add(const Figures& other);
  // Reads of these files may be missing, in any number.
  void note_missed_reads();
  void doubt_touched(Accuracy error);
  // The bytes that were used through mappings: all that are mapped, where use is unknown.
  uint64_t mapping_work() const;
  // The pages of mappings that were first touched since `attach` began.
  Amount touched_since_bytes() const;
  uint64_t work() const { return read_bytes + mapping_work(); }
  bool is_mapped() const { return mapping_work() > read_bytes; }
  const Pattern& main_pattern() const { return is_mapped() ? mapping_pattern : pattern; }
  uint64_t count_of(abi::Op op) const { return calls.contains(op) ? calls.at(op) : 0; }
  double mean_read() const { return units::ratio(read_bytes, read_calls); }
  // The most that the strategy left unserved for this reason, or for all.
  uint64_t bytes_lost_to(abi::Reason reason) const;
  uint64_t bytes_lost_to_fallbacks() const;
  // The reason for which the most bytes fell back, if any did.
  std::optional<abi::Reason> main_fallback() const;
  bool has_all_latencies() const { return read_calls > 0 && latency_ns.count() == read_calls; }
  std::optional<double> read_seconds() const {
    return is_timed ? std::optional(read_ns / 1e9) : std::nullopt;
  }
};

enum class FileUse : uint8_t { brief, scanned, scattered, mapped };
// Brief is a few reads for each time that a file is opened.
FileUse use_of(const Figures& figures, uint64_t files);
inline const char* name_of(FileUse use) {
  return std::array{"brief", "scanned", "scattered", "mapped"}[static_cast<size_t>(use)];
}

}  // namespace readshim
