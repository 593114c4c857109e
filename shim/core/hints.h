// The program's hints to the page cache: logged, replaced where the policy has `advice`, and dropped where it
// has `no-prefetch`.
#pragma once

#include <cstddef>
#include <cstdint>

#include "shim/base/function_ref.h"

namespace readshim::shim {

// Each takes a range and the hint to give. Returns -1 with errno on failure.
using RealHint = FunctionRef<long(int64_t offset, int64_t length, int hint)>;
using RealMemoryHint = FunctionRef<long(void* address, size_t length, int hint)>;

long handle_madvise(void* address, size_t length, int hint, RealMemoryHint real);
long handle_fadvise(int fd, int64_t offset, int64_t length, int hint, RealHint real);
long handle_readahead(int fd, int64_t offset, size_t length, RealHint real);

}  // namespace readshim::shim
