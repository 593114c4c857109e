// The programs that readshim recognises, and the settings by which they make a change without it.
#pragma once

#include "analyzer/advice/fix.h"
#include "analyzer/analysis/summary/summary.h"

namespace readshim {

// Where one is built on another, it comes first.
enum class Engine : uint8_t {
  unknown,
  opensearch,
  lucene,
  postgresql,
  rocksdb,
  sqlite,
  llama_cpp,
  pyarrow,
  numpy
};

// By the files that take the time, and what else the program runs and reads.
Engine recognize_engine(const Summary& summary, const FileSet& files);

struct OwnSetting {
  std::string sentence;  // "In SQLite, the change to try is ..."
  std::string name;      // for the arm
  std::string command;   // for --vs; empty unless the setting can be given on this command line
};
// With no fix, only a setting of the command's that is better left out.
std::optional<OwnSetting> own_setting(Engine engine, std::optional<Fix> fix,
                                      const std::vector<std::string>& command, uint64_t data_bytes);

}  // namespace readshim
