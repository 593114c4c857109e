// Whether the files that a trace names are still the ones that it saw.
#pragma once

#include <sys/stat.h>

#include <map>

#include "analyzer/base/machine.h"
#include "analyzer/trace/trace.h"

namespace readshim {

class Inspector {
 public:
  static constexpr std::string_view kChanged = "changed";
  static constexpr std::string_view kShorter = "shorter than its reads";
  static constexpr std::string_view kOutOfReach = "not to be found outside the process's mounts";

  Inspector(const Trace& trace, bool takes_changed_files);

  // Why the file cannot be read again up to `read_end`, in a word or a few. Empty if it can.
  std::string_view fault_of(const TracedFile& file, uint64_t read_end) const;

 private:
  bool has_changed(const TracedFile& file, const struct stat& status) const;

  bool takes_changed_files_;
  std::string host_ = host_name();
  std::map<std::string_view, const FinalState*> final_states_;
  uint64_t end_ns_ = 0;
};

}  // namespace readshim
