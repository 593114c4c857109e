// The work of `readshim prefetch`, and what came of it.
#pragma once

#include "analyzer/prefetch/fetch.h"

namespace readshim {

struct WarmUpRequest {
  Selection selection;
  bool takes_changed_files = false;
  std::optional<uint64_t> limit_bytes;
  size_t depth = kDefaultFetchDepth;
  bool is_dry_run = false;
};

struct WarmUp {
  std::string trace;
  FetchList list;
  bool is_dry_run = false;
  double seconds = 0;
  std::optional<uint64_t> missing_before;  // see missing_bytes()
  std::optional<uint64_t> missing_after;
  std::optional<uint64_t> device_bytes;
  Findings warnings;
  int exit_status = 0;
};

// Throws Error if the trace touched nothing that could be loaded.
WarmUp warm_up(Trace trace, const WarmUpRequest& request);

}  // namespace readshim
