// What of a trace can be replayed on the files as they are now.
#pragma once

#include <map>

#include "analyzer/analysis/summary/summary.h"
#include "analyzer/analysis/views/selected_calls.h"
#include "analyzer/replay/touches.h"

namespace readshim {

struct Survey {
  struct LeftOut {
    std::string path;  // empty for reads that are left out whatever their file
    std::string reason;
    uint64_t read_calls = 0;
    uint64_t read_bytes = 0;
    bool has_changed = false;  // and is otherwise fit, so that --changed-files would take it
  };
  using Thread = std::pair<const Image*, uint32_t>;

  std::vector<bool> is_replayed;  // by index in Trace::files
  std::vector<LeftOut> left_out;  // the most bytes first
  double left_out_share = 0;      // of the bytes or of the calls, whichever is more
  uint64_t files = 0;
  uint64_t read_calls = 0;
  uint64_t read_bytes = 0;
  uint64_t depth = 0;                // the most reads that a thread had in flight; 0 if it waited for each
  uint64_t queued_calls = 0;         // reads that were in flight beside others
  uint64_t calls_without_depth = 0;  // submitted to a queue, in a trace too old to say how full that was
  uint64_t touches = 0;
  uint64_t touched_bytes = 0;
  uint64_t touch_reads = 0;    // that take their place in the arm `pread`
  uint64_t assumed_bytes = 0;  // of the touched bytes: those that lie between the faults of a scan
  uint64_t present_bytes = 0;  // that those touches mapped, with their neighbours
  // How many reads that can be repeated each thread made, on any file, and how many of the touches.
  std::map<Thread, uint64_t> reads_by_thread;

  // Whether there are enough of them, beside the others, to be worth an arm.
  bool has_reads() const;
  bool has_touches() const;
  // Whether the program may have used many more pages than those touches show.
  bool hides_touches() const { return has_touches() && present_bytes > touched_bytes + touched_bytes / 10; }
  // "'/data/a' (missing, 12%)", for the first few.
  std::string left_out_in_words() const;
};

// Whether it is a read that has an offset, and that went through the program's memory.
bool can_be_repeated(const abi::Call& call);

// How many reads were in flight once this one had been submitted. 0 if its thread waited for it.
uint32_t depth_of(const abi::Call& call);

// Throws Error if there is nothing to replay, or too much is left out.
Survey survey_trace(const Summary& summary, const FileFilter& filter, std::span<const Touch> touches,
                    bool takes_changed_files);

struct ScriptFacts {
  size_t workers = 0;          // the most threads that were reading in the same stretch of time
  uint64_t earlier_bytes = 0;  // of the window's pages: those that their process had used before it
};

// Writes the reads and touches that the survey took, with the opens, closes and hints around them. Throws
// Error.
ScriptFacts write_script(const Summary& summary, const FileFilter& filter, std::span<const Touch> touches,
                         const Survey& survey, const File& script);

}  // namespace readshim
