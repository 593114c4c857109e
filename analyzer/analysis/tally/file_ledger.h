// The tallies of all a trace's files, and how they become the files and groups of its summary.
//
// With many files, most have few calls. Those that are not among the busiest are *folded*: Summary::files has
// one entry for each set of them that were used alike, and for_each_file() works each one out again.
#pragma once

#include <functional>

#include "analyzer/analysis/summary/selection.h"
#include "analyzer/analysis/tally/file_tally.h"

namespace readshim {

class FileLedger {
 public:
  // The summary must have its trace.
  FileLedger(Summary& summary, const Selection& selection);

  // Returns false for a file that the filter leaves out.
  [[gnu::always_inline]] bool add(uint32_t index, const abi::Call& call, double ns_per_tick) {
    if (FileTally* file = tallies_[index].get()) [[likely]] {
      file->add(call, ns_per_tick);
      return true;
    }
    return add_slowly(index, call, ns_per_tick, false);
  }
  bool add(uint32_t index, const abi::TallyFact& counted, double ns_per_tick);
  void add_earlier(uint32_t index, const abi::Call& call) { add_slowly(index, call, 0, true); }

  // Null for a file that the filter leaves out. The file will not be folded.
  FileTally* tally(uint32_t index);
  // Those that have been made so far.
  void for_each_tally(const std::function<void(FileTally&)>& visit) const;

  // Fills in the summary's files, and returns the calls on what is no file.
  Figures finish();

 private:
  bool add_slowly(uint32_t index, const abi::Call& call, double ns_per_tick, bool is_earlier);
  // Null if the file's calls go to a tally, or nowhere.
  PackedCalls* packed(uint32_t index);
  void unpack_the_busiest();
  void add_final_states();
  bool is_listed(const FileSummary& file);
  void fold(const std::function<void(FileSummary&)>& assign_group);

  Summary& summary_;
  const Trace& trace_;
  const Selection& selection_;
  std::vector<uint8_t> taken_;
  std::vector<std::unique_ptr<FileTally>> tallies_;
  Figures not_files_;
};

// Every file by itself, the program's before the system's and the busiest first, until `visit` returns false.
void for_each_file(const Summary& summary, const std::function<bool(const FileSummary&)>& visit);

}  // namespace readshim
