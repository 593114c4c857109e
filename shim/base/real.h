// The definitions that the shim's own hide: libc's, or those of a library preloaded after it.
#pragma once

#include <atomic>

#include "shim/base/atomics.h"

namespace readshim::shim {

struct Symbol {
  const char* name;
  std::atomic<void*> cached{nullptr};

  void* address() {
    void* known = cached.load(kRelaxed);
    return usually(known != nullptr) ? known : resolve();
  }
  void* resolve();
};

// dlsym is unsafe in a signal handler or a vfork child, so all are looked up at start.
void resolve_real_symbols();

}  // namespace readshim::shim

// Declares real_NAME(), which returns the next definition of NAME.
#define READSHIM_REAL(Result, name, parameters)                                        \
  [[gnu::section("readshim_symbols"), gnu::used,                                       \
    gnu::aligned(16)]] static constinit ::readshim::shim::Symbol symbol_##name{#name}; \
  using Type_##name = Result parameters;                                               \
  [[maybe_unused]] static Type_##name* real_##name() {                                 \
    return reinterpret_cast<Type_##name*>(symbol_##name.address());                    \
  }
