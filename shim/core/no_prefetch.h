// The policy's `no-prefetch`: which of the program's prefetching can be left out.
//
// A dropped call must succeed or fail as the real one would. So it is dropped only where its success is sure,
// and the real call is made otherwise. All that cannot be foreseen is a failure of the device.
#pragma once

#include "shim/core/hints.h"
#include "shim/core/mappings.h"
#include "shim/files/open_file.h"

namespace readshim::shim {

// Empty if no rule could drop the file's prefetching.
PrefetchRules prefetch_rules_of(const OpenFile& file);

// A dropped posix_fadvise or readahead is made for a byte at this offset, which no file has. The kernel then
// checks the descriptor and fetches nothing.
inline constexpr int64_t kPastEveryFile = int64_t{1} << 62;
bool drops_prefetch(const OpenFile& file, int64_t offset, int64_t length);

bool drops_populate(const OpenFile& file, const MapRequest& request);

// Returns true if the hint has been dropped and logged, and false if the real call must be made.
bool drop_hint(Range range, int hint, RealMemoryHint real);
// Call before anything that may make pages of the range unreadable.
void doubt_readability(Range range);

}  // namespace readshim::shim
