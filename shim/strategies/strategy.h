// A strategy is a class derived from Binding, with a static `Needs needs_of(const abi::Rule&)`.
//
// A forked child gets none of its parent's bindings: it binds each file afresh when it first uses it. What a
// strategy keeps outside its bindings says for itself what the child does with it; see base/fork.h.
#pragma once

#include <new>

#include "shim/base/fork.h"
#include "shim/files/open_file.h"

namespace readshim::shim {

inline constexpr size_t kLargestBinding = 352;
// A direct read of up to this length is one system call, at any offset.
inline constexpr uint64_t kNeverSplit = 64 << 10;

struct Strategy {
  Needs (*needs_of)(const abi::Rule& rule);
  Binding* (*make)(void* memory, const abi::Rule& rule);

  template <class Derived>
  static constexpr Strategy of() {
    static_assert(sizeof(Derived) <= kLargestBinding);
    return {Derived::needs_of, [](void* memory, const abi::Rule& rule) -> Binding* {
              return new (memory) Derived(rule, Derived::needs_of(rule));
            }};
  }
};

// What any rule of the policy needs.
inline READSHIM_INHERITED Needs policy_needs;
void find_policy_needs(const abi::Policy& policy);

// Null when memory runs out.
Binding* make_binding(const abi::Rule& rule);
void destroy_binding(Binding& binding);

// Also between the sessions of a process on standby.
inline READSHIM_INHERITED std::atomic<bool> is_standing_down{false};
// Call with the Lock before a strategy acquires anything for the file. False if it has been closed, during a
// fork, or once the guard has ended or the shim stands down.
bool may_acquire(const Access& access);

// Declines this read, and all later ones on the file.
Served give_up(const Access& access, abi::Reason reason);

// What a read system call's result amounts to. An error is left for the program's own call to give.
inline Served served_by_kernel(long result, size_t length, abi::Reason reason) {
  if (result < 0) return {0, abi::Reason::unusual_request};
  return {static_cast<size_t>(result), reason, static_cast<size_t>(result) < length};
}
Served read_plainly(int fd, char* buffer, size_t length, uint64_t offset, abi::Reason reason);

}  // namespace readshim::shim
