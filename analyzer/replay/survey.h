// What of a trace can be replayed on the files as they are now.
#pragma once

#include <map>

#include "analyzer/analysis/summary/summary.h"
#include "analyzer/analysis/views/selected_calls.h"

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
  uint64_t queued_calls = 0;  // that the program submitted and did not wait for
  // How many reads that can be repeated each thread made, on any file.
  std::map<Thread, uint64_t> reads_by_thread;

  // "'/data/a' (missing, 12%)", for the first few.
  std::string left_out_in_words() const;
};

// Whether it is a read that has an offset, and that went through the program's memory.
bool can_be_repeated(const abi::Call& call);

// Throws Error if there is nothing to replay, or too much is left out.
Survey survey_trace(const Summary& summary, const FileFilter& filter, bool takes_changed_files);

// Writes the reads that the survey took, with the opens, closes and hints around them. Returns the number of
// workers, which is the most threads that were reading in the same stretch of time. Throws Error.
size_t write_script(const Summary& summary, const FileFilter& filter, const Survey& survey,
                    const File& script);

}  // namespace readshim
