// Keeps the shim's SIGBUS handler installed while the program sees, sets and gets its own.
//
// One front handler stands before the program's for SIGBUS, and for every signal whose handler blocks
// SIGBUS, since a mapping must not be read while it is blocked.
#pragma once

#include <csignal>

#include "shim/base/atomics.h"

namespace readshim::shim {

// Returns whether the fault at `address` was the shim's, and has been repaired.
using FaultClaim = bool (*)(const void* address);

// Installs the handler. False if the program ignores SIGBUS, which a handler would change for its children.
bool catch_bus_errors(FaultClaim claim);
// Gives SIGBUS back to the program. No mapping of the shim may be left.
void release_bus_errors();

int set_disposition(int signal, const struct sigaction* action, struct sigaction* previous);
// Replaces the front handler, in what the kernel reported, with what the program set.
void reveal_disposition(int signal, struct sigaction& action);

enum class BusMask : uint8_t { unknown, open, blocked };
inline READSHIM_THREAD_LOCAL std::atomic<BusMask> bus_mask{BusMask::unknown};

// The thread's signal mask may have changed.
inline void forget_bus_mask() { bus_mask.store(BusMask::unknown, kRelaxed); }
bool query_bus_mask();
inline bool can_take_bus_error() { return bus_mask.load(kRelaxed) == BusMask::open || query_bus_mask(); }

}  // namespace readshim::shim
