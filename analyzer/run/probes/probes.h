// Trying what the shim needs of the kernel and the libraries.
#pragma once

#include <string>

#include "analyzer/base/optional_calls.h"
#include "analyzer/base/storage.h"

namespace readshim {

struct Probe {
  bool works = false;
  std::string detail;
};

// A refusal by the call that has just failed.
Probe refused(const char* what);

Probe probe_fault_watcher();
Probe probe_io_uring();
// The two ways to keep reads in flight.
Probe probe_quiet_ring();
Probe probe_aio();
Probe probe_cachestat();
Probe probe_fault_events();
Probe probe_libunwind();

// What the strategies could do with one file, or with new files in one folder.
// These give the shim's own answers, with their reasons as the detail. For a folder they try a nameless file
// in it.
Probe probe_views(const std::string& path, const Storage& storage);
Probe probe_direct_io(const std::string& path, const Storage& storage);

}  // namespace readshim
