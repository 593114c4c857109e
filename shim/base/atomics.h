#pragma once

#include <atomic>

#include "shim/abi/arithmetic.h"

namespace readshim::shim {

inline constexpr auto kRelaxed = std::memory_order_relaxed;
inline constexpr auto kAcquire = std::memory_order_acquire;
inline constexpr auto kRelease = std::memory_order_release;

// For conditions on the path of every read, which should run in a straight line.
[[gnu::always_inline]] inline bool usually(bool condition) {
  return __builtin_expect(static_cast<long>(condition), 1) != 0;
}
[[gnu::always_inline]] inline bool rarely(bool condition) {
  return __builtin_expect(static_cast<long>(condition), 0) != 0;
}

// Keeps the compiler from reordering memory accesses that this thread's signal handlers could observe.
inline void compiler_fence() { std::atomic_signal_fence(std::memory_order_seq_cst); }

// A plain field of the trace, which is shared memory, as an atomic.
template <class T>
std::atomic_ref<T> shared(T& field) {
  return std::atomic_ref<T>(field);
}

using abi::lower_to;
using abi::raise_to;

}  // namespace readshim::shim

// Initial-exec TLS is one instruction away, and the loader never allocates for it.
#define READSHIM_THREAD_LOCAL __attribute__((tls_model("initial-exec"))) constinit thread_local
