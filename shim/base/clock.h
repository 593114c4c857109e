#pragma once

#include <cstdint>
#include <ctime>

#include "shim/abi/trace_format.h"
#include "shim/base/arch.h"
#include "shim/base/atomics.h"
#include "shim/base/fork.h"
#include "shim/base/real.h"
#include "shim/base/sys.h"

namespace readshim::shim {

inline uint64_t to_nanoseconds(timespec time) {
  return static_cast<uint64_t>(time.tv_sec) * 1'000'000'000 + static_cast<uint64_t>(time.tv_nsec);
}

// Another preloaded library, such as libfaketime, may replace clock_gettime in some processes and not in
// others. The analyzer holds the times of different processes against each other, so they come from the
// kernel.
inline uint64_t nanoseconds(clockid_t clock) {
  timespec now{};
  sys::call(SYS_clock_gettime, clock, &now);
  return to_nanoseconds(now);
}

inline READSHIM_INHERITED Symbol clock_symbol;
inline auto real_clock_gettime() {
  return reinterpret_cast<int (*)(clockid_t, timespec*)>(clock_symbol.address("clock_gettime"));
}

inline READSHIM_INHERITED bool ticks_are_cycles = false;

inline uint64_t ticks() {
  if (usually(ticks_are_cycles)) return arch::cycle_counter();
  // Only differences of ticks are used, so libc's clock will do, and it needs no system call.
  timespec now{};
  real_clock_gettime()(CLOCK_MONOTONIC, &now);
  return to_nanoseconds(now);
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
