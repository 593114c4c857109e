// What the strategies could do with one file, or with new files in one folder.
#pragma once

#include "analyzer/base/storage.h"
#include "analyzer/run/probes/probes.h"

namespace readshim {

// These give the shim's own answers, with their reasons as the detail. For a folder they try a nameless file
// in it.
Probe probe_views(const std::string& path, const Storage& storage);
Probe probe_direct_io(const std::string& path, const Storage& storage);

}  // namespace readshim
