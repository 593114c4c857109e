#pragma once

#include <cstdint>
#include <ctime>

#include "shim/abi/trace_format.h"
#include "shim/base/arch.h"
#include "shim/base/atomics.h"

namespace readshim::shim {

inline uint64_t nanoseconds(clockid_t clock) {
  timespec now{};
  clock_gettime(clock, &now);
  return static_cast<uint64_t>(now.tv_sec) * 1'000'000'000 + static_cast<uint64_t>(now.tv_nsec);
}

inline constinit bool ticks_are_cycles = false;

inline uint64_t ticks() {
  return usually(ticks_are_cycles) ? arch::cycle_counter() : nanoseconds(CLOCK_MONOTONIC);
}

// Both clocks at one moment: the closest of three tries, since the thread may be preempted between them.
inline abi::ClockReading read_clocks() {
  abi::ClockReading best{};
  uint64_t best_spread = UINT64_MAX;
  for (int attempt = 0; attempt < 3; ++attempt) {
    const uint64_t before = ticks();
    const uint64_t now = nanoseconds(CLOCK_MONOTONIC);
    const uint64_t spread = ticks() - before;
    if (spread >= best_spread) continue;
    best_spread = spread;
    best = {before + spread / 2, now};
  }
  return best;
}

}  // namespace readshim::shim
