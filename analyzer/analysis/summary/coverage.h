// What a trace lacks. This is the only place that answers "was everything seen?".
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "analyzer/base/figure.h"
#include "analyzer/trace/program_kind.h"
#include "shim/abi/trace_format.h"

namespace readshim {

struct UntracedProgram {
  InspectedProgram program;  // of kind `ordinary` if the cause is not in the file
  abi::Obstacle obstacle = abi::Obstacle::none;
  uint64_t starts = 0;
  // The most that it can have read, by the kernel's count for the processes that started it.
  std::optional<uint64_t> most_read_bytes = {};
  bool is_small_helper = false;  // that is next to nothing, beside the work of others

  bool is_seen_by_ptrace() const {
    return program.kind == ProgramKind::go || program.kind == ProgramKind::static_program;
  }
};

// How much of the program's reading is in the totals.
enum class Seen : uint8_t {
  nothing,  // no process left a trace, so no total is known
  little,   // so much may be missing that the totals say little
  most,     // the totals are lower bounds
  all,
};

struct Coverage {
  Seen reads() const;
  bool saw(Seen least) const { return reads() >= least; }
  // Whether every process has a whole trace, with a record of each call that it saw.
  bool is_complete() const;
  // The same, but for small helpers that could not be traced, and only if most reads were seen.
  bool is_evidence() const;
  // Of a count of reads, or of their bytes or time.
  Accuracy of_reads() const;

  // The evidence, by which findings name the cause.
  bool traced = true;
  uint32_t gaps = 0;                     // abi::Gap bits
  uint64_t seen_bytes = 0;               // read from all files, whatever the filter
  std::optional<uint64_t> unseen_bytes;  // that the kernel counted besides, in the same time
  uint64_t dropped_calls = 0;            // that have no record
  uint64_t lost_calls = 0;               // of those, the ones that are not in any file's totals
  uint64_t timeless_reads = 0;           // counted in the window, although they have no record to place them
  uint64_t lost_events = 0;              // of tracepoints
  uint64_t unnamed_reads = 0;            // of files whose descriptors were closed too soon
  uint64_t lost_children = 0;
  uint64_t unfinished_processes = 0;
  uint64_t killed_processes = 0;           // whose traces are whole, since the tracer wrote them
  bool launcher_missed_processes = false;  // its counts of CPU time, faults and device bytes lack some
  std::vector<std::string> problems;       // with the trace's files
  std::vector<UntracedProgram> untraced;
  // A large file with no read, in a program that has liburing, whose system calls are inline.
  std::string idle_file;

  bool has(uint32_t gap) const { return (gaps & gap) != 0; }
  bool saw_any_reads() const { return traced && !has(abi::kGapReads); }
  // 0 if they are too few to matter.
  uint64_t material_unseen_bytes() const;
  // Other than a small helper.
  bool has_untraced_program() const;
  // By io_uring or AIO, which neither the shim nor the kernel counts.
  bool has_asynchronous_reads() const;
};

}  // namespace readshim
