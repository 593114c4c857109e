// stdio reads, seeks and closes by calls inside glibc, which no preloaded symbol can reach. It does go
// through two exported tables of function pointers, and those are patched here.
#pragma once

namespace readshim::shim {

// Safe to call again. Where the tables are not as expected, notes the gap in the trace.
void hook_stdio();

}  // namespace readshim::shim
