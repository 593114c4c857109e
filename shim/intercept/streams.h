// stdio reads, writes, seeks and closes by calls inside libc, which no preloaded symbol can reach. It does go
// through function pointers, and those are replaced: glibc has two tables of them for all streams, and musl
// has them in each stream.
#pragma once

#include <cstdio>

namespace readshim::shim {

// Safe to call again. Where stdio is not as expected, notes the gap in the trace.
void hook_stdio();
// Call for each stream that libc has just opened on a descriptor.
void hook_stream(FILE* stream);
// As fileno, but takes no lock and keeps errno.
int number_of(FILE* stream);

// Each libc's part. The first two are false if stdio is not as expected, and then change nothing.
bool hook_glibc_streams();
bool hook_musl_standard_streams();
void hook_musl_stream(FILE* stream);
int number_of_musl_stream(FILE* stream);

// Call before a stream reads or seeks.
void check_first_use(FILE* stream);

}  // namespace readshim::shim
