#include "shim/base/real.h"

#include <dlfcn.h>

#include <cerrno>

// The linker marks the two ends of the section.
[[gnu::weak,
  gnu::visibility("hidden")]] extern readshim::shim::Symbol first_symbol asm("__start_readshim_symbols");
[[gnu::weak,
  gnu::visibility("hidden")]] extern readshim::shim::Symbol last_symbol asm("__stop_readshim_symbols");

namespace readshim::shim {

void* Symbol::resolve() {
  const int saved_errno = errno;
  void* found = dlsym(RTLD_NEXT, name);
  if (found == nullptr) dlerror();  // the program must not find our message there
  cached.store(found, kRelaxed);
  errno = saved_errno;
  return found;
}

void resolve_real_symbols() {
  for (Symbol* symbol = &first_symbol; symbol != &last_symbol; ++symbol) symbol->address();
}

}  // namespace readshim::shim
