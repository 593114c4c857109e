// libunwind, kept at arm's length. Linked, it would take over the program's C++ exceptions; so it is
// loaded privately. It also checks addresses by writing them to a pipe on the lowest free descriptors,
// which it goes on using after the program has reused them; so it is given a pipe that does not exist.
// And some of its imports are replaced, so that a walk takes neither the loader's lock nor malloc's, opens no
// file, and fills no hole in the program's address space.
#pragma once

#include <span>

#include "shim/base/atomics.h"
#include "shim/base/lane.h"

namespace readshim::shim {

inline constexpr int kUnwinderPipe = 0x7ffffff0;  // above any limit on open files
inline READSHIM_THREAD_LOCAL std::atomic<bool> inside_unwinder{false};

// Calls dlopen: only from a constructor.
bool load_unwinder();
bool has_unwinder();

// Fills `frames` with return addresses, innermost first, and returns how many.
size_t unwind(std::span<void*> frames);

// libunwind's fast walk remembers frame layouts by address for ever. After code that it has seen is
// unloaded, only its slow walk is safe.
void distrust_unwind_cache();

// What write(kUnwinderPipe, address, 1) would return.
long write_to_unwinder_pipe(const void* address);

}  // namespace readshim::shim
