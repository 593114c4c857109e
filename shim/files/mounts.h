// The file system under a descriptor, and what follows from it for a file.
#pragma once

#include "shim/abi/file_systems.h"
#include "shim/files/open_file.h"

namespace readshim::shim {

// Asks the kernel once for each mount.
Mount mount_of(int fd, uint64_t device, uint64_t mount_id);
// A later mount may get the same numbers, so ask again before a strategy relies on the answer.
void confirm_mount(OpenFile& file, int fd);

// Why a mapping of the file might not show what read would, or Reason::none.
abi::Reason refusal_of_views(const OpenFile& file, int fd, const abi::Rule& rule);
// Why the file might give other bytes with O_DIRECT than without, or Reason::none.
abi::Reason refusal_to_change_caching(const OpenFile& file, const abi::Rule& rule);

}  // namespace readshim::shim
