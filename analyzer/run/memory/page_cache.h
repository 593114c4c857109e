// Looking at, filling and emptying one file's part of the page cache, without root.
#pragma once

#include <optional>
#include <vector>

#include "analyzer/base/file.h"
#include "shim/abi/trace_format.h"

namespace readshim {

// Nothing where the kernel hides it, as for another user's read-only file or one on FUSE.
std::optional<uint64_t> resident_bytes(const File& file);
// Also on FUSE and the like, where the file system may have more of the file in a cache of its own.
std::optional<uint64_t> least_resident_bytes(const File& file);
// Of these extents, which must start at pages.
std::optional<uint64_t> resident_bytes(const File& file, const std::vector<abi::Extent>& extents);
// How much the page cache can hold for this process; see shim/abi/spare_memory.h.
uint64_t spare_memory();

void warm(const File& file, const std::vector<abi::Extent>& extents);
// Leaves pages that some process has mapped.
void evict(const File& file);

// How much one fault maps where the file is cached: the folio size, or the kernel's fault-around window
// (usually 64 KiB) where folios are smaller. Nothing if too little is cached to tell.
std::optional<uint64_t> bytes_per_fault(const File& file);
// "2 MiB", or "64 KiB or less".
std::string describe_folios(uint64_t bytes_per_fault);

}  // namespace readshim
