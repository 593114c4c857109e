// Trying what the shim needs of the kernel and of a file system.
#pragma once

#include <optional>
#include <string>

namespace readshim {

struct Probe {
  bool works = false;
  std::string detail;
};

Probe probe_exact_counting();
Probe probe_io_uring();
Probe probe_cachestat();
Probe probe_libunwind();
// For a folder, tries a nameless file in it.
Probe probe_direct_io(const std::string& path);

}  // namespace readshim
