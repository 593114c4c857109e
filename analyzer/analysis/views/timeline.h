// Reads and first touches against time, for charts. A second pass, since its scales depend on the first.
#pragma once

#include <vector>

#include "analyzer/analysis/tally/summarize.h"

namespace readshim {

struct Timeline {
  static constexpr size_t kColumns = 100;
  static constexpr size_t kRows = 36;
  static constexpr size_t kMostFiles = 6;

  struct FileMap {
    const FileSummary* file;
    std::vector<double> reads;          // kRows bands of offsets, lowest first, by kColumns spans of time
    std::vector<double> touched_bytes;  // the same, first touched through mappings
  };
  std::vector<double> bytes;  // read in each span of time
  std::vector<double> touched_bytes;
  std::vector<FileMap> files;
};

Timeline make_timeline(const Summary& summary);

}  // namespace readshim
