// Whether the shim hears of every call that reaches the program's files. core/guard.h sees to that.
#pragma once

#include "shim/abi/policy.h"
#include "shim/base/atomics.h"
#include "shim/base/fork.h"

namespace readshim::shim {

inline constexpr abi::Reason kGuardNotStarted = abi::Reason::busy;
// Why it does not, or Reason::none.
inline READSHIM_INHERITED std::atomic<abi::Reason> guard_refusal{kGuardNotStarted};

// Why the shim may keep no state about a file under this rule, or Reason::none.
inline abi::Reason refusal_to_keep_state(const abi::Rule& rule) {
  const abi::Reason refusal = guard_refusal.load(kAcquire);
  return rule.libc_only && refusal != abi::Reason::bound_to_libc ? abi::Reason::none : refusal;
}

}  // namespace readshim::shim
