// The second, O_DIRECT handle on a file.
//
// Closing any descriptor of a file drops all the process's POSIX locks on it, and a descriptor of ours can
// be closed by exec, dup2 or a shortage of numbers. So a numbered handle never coexists with such a lock:
// before the first one is taken, the handle moves into a ring, where it has no number.
#pragma once

#include "shim/base/lock.h"
#include "shim/strategies/strategy.h"

namespace readshim::shim {

// An aligned read. A negative result is -errno, and comes with a `refusal`.
long read_direct(const Access& access, char* buffer, size_t length, uint64_t offset, abi::Reason& refusal);

// Call before the program takes a POSIX lock on the file.
void prepare_for_lock(const OpenFile& file);

void release_direct_handle(const Lock& lock, OpenFile& file);

}  // namespace readshim::shim
