// Keeps a full disk from killing the program through its trace.
//
// The trace is a shared mapping of blocks that were reserved first. A file system that copies on write needs
// a new block whenever a page that has been written back is stored to again, and raises SIGBUS if it has
// none. There we catch that fault and make all the trace's mappings private. The program runs on, the file
// keeps what it had, and one byte added to its end tells the analyzer that later calls are missing.
#pragma once

#include <cstdint>

#include "shim/abi/trace_format.h"
#include "shim/base/dispositions.h"
#include "shim/base/fork.h"
#include "shim/base/lock.h"

namespace readshim::shim {

inline READSHIM_INHERITED bool trace_may_fault = false;

// Every store to the trace needs one of these in scope, except where trace_may_fault is known to be false.
struct TraceWrite {
  BusUnblocked unblocked{trace_may_fault};
};

// Runs use(fd) with the trace file open.
using WithFile = void (*)(void (*use)(int fd));
// Call for the first trace file in a folder, before mapping it.
void guard_trace(int fd, WithFile with_file);

// The program is about to take SIGBUS away from us. Ends a trace that could not do without.
void stop_trace_that_may_fault();
// The same for a new trace, if the process started out so. Call it once the trace says whose it is.
void check_trace_is_guarded();

// Both need the Lock. Mapping fails once the disk has been found full.
char* map_trace(int fd, uint64_t offset, uint64_t size, abi::ChunkKind kind);
void unmap_trace(void* address, uint64_t size);
// On standby: puts blank memory in place of all that has been mapped, which other threads may still write to.
void blank_trace(const Lock& lock);

}  // namespace readshim::shim
