// The policy's `advice` and `populate`.
#pragma once

#include <cstddef>
#include <cstdint>

#include "shim/abi/policy.h"

namespace readshim::shim {

// The hints that `advice` replaces. MADV_ and POSIX_FADV_ agree on their numbers.
bool is_pattern_hint(int hint);
// What stands in their place.
int pattern_hint(abi::Advice advice);

// Returns whether the advice means anything for a descriptor.
bool advise_descriptor(int fd, uint64_t size, abi::Advice advice);
void advise_memory(void* address, size_t length, abi::Advice advice);

// Brings a range of a file into the page cache, up to half of memory.
void warm_range(int fd, uint64_t offset, uint64_t length);
void populate_memory(void* address, size_t length);

}  // namespace readshim::shim
