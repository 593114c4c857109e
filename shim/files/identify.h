// Finding out what a descriptor is, which rule takes it, and what to call it in the trace.
#pragma once

#include <fcntl.h>

#include <optional>

#include "shim/base/lane.h"
#include "shim/files/open_file.h"

namespace readshim::shim {

// How the program opened a file, when we saw it do so.
struct Opening {
  int folder_fd = AT_FDCWD;
  const char* path = nullptr;
  int flags = 0;
};

enum class Identity : uint8_t { closed, stream, file };

// Fills in `file`. A stream gets only its name, and only if we saw it opened.
Identity identify(const Entry& entry, int fd, const Opening* opening, OpenFile& file);

// The id in the trace of a path that could not be opened.
uint32_t name_missing_file(const Entry& entry, const Opening& opening);

// A fact that names the file by itself, without reference to its folder's.
abi::FileFact* self_contained_fact(const Entry& entry, int fd, const OpenFile& file);
// Copies a self-contained fact from the parent's trace into a forked child's.
abi::FileFact* inherit_fact(const abi::FileFact& fact);

// Asks the kernel whether `fd` is still the same inode.
bool is_same_inode(const OpenFile& file, int fd);

// Asks the kernel for the file's size, and remembers it.
uint64_t refresh_size(OpenFile& file, int fd);

// Bytes of a range that are in the page cache, unless the kernel hides that.
std::optional<uint64_t> resident_bytes(int fd, uint64_t offset, uint64_t length);

void reset_names_in_child();

}  // namespace readshim::shim
