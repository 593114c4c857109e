// The definitions that the shim's own hide: libc's, or those of a library preloaded after it.
//
// dlsym cannot find them for us. It takes the loader's lock and may call malloc, so it is unsafe in a signal
// handler or a vfork child; and before glibc 2.36 it gives the oldest version of a symbol, where programs
// are linked with the newest. So the first call of each wrapper searches the libraries' tables itself.
#pragma once

#include <link.h>

#include <atomic>
#include <string_view>

#include "shim/base/atomics.h"
#include "shim/base/fork.h"

namespace readshim::shim {

// It does not hold its name, since the loader would have to relocate hundreds of those in every process.
struct Symbol {
  std::atomic<void*> cached{nullptr};

  void* address(const char* name) {
    void* known = cached.load(kRelaxed);
    return usually(known != nullptr) ? known : resolve(name);
  }
  // If there is no such function, one that fails with ENOSYS.
  void* resolve(const char* name);
};

// Another library wraps some function that has been looked up so far.
inline READSHIM_INHERITED std::atomic<bool> is_wrapped_further{false};

// Whether it is this library again, from another path. Only the first copy works, and no call reaches the
// others.
bool is_another_copy(const link_map& module);

// Each of these is null if there is none.
// What a wrapper of that name passes its calls to.
void* next_definition(std::string_view name);
// libc's own, whoever wraps it.
void* libc_function(std::string_view name);
// What the loader would have bound a reference to. For the functions and variables that not every libc has.
void* find_import(std::string_view name);
template <class Type>
Type* imported(std::string_view name) {
  return reinterpret_cast<Type*>(find_import(name));
}

// Changes libc's table of symbols, so that whoever looks for `name` there from now on finds `wrapper`. False
// if the table cannot be changed.
bool redirect_in_libc(std::string_view name, const void* wrapper);

}  // namespace readshim::shim

// Declares real_NAME(), which returns the next definition of NAME.
#define READSHIM_REAL(Result, name, parameters)                          \
  static READSHIM_INHERITED ::readshim::shim::Symbol symbol_##name;      \
  using Type_##name = Result parameters;                                 \
  [[maybe_unused]] static Type_##name* real_##name() {                   \
    return reinterpret_cast<Type_##name*>(symbol_##name.address(#name)); \
  }
