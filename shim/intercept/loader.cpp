// Loading libraries and looking functions up. What these do depends on who calls them.
#include <dlfcn.h>

#include "shim/base/settings.h"
#include "shim/core/lookups.h"
#include "shim/core/session.h"
#include "shim/intercept/intercept.h"
#include "shim/trace/stacks.h"

namespace readshim::shim {

// AddressSanitizer calls these before it can run any code that it has instrumented.
#ifndef __SANITIZE_ADDRESS__
INTERCEPT_BEFORE(dlsym) { before_lookup(reinterpret_cast<void*>(a), reinterpret_cast<char*>(b), caller); }
INTERCEPT_BEFORE(dlvsym) { before_lookup(reinterpret_cast<void*>(a), reinterpret_cast<char*>(b), caller); }
#endif

INTERCEPT_BEFORE(dlopen) {
  if (a != 0 && (b & RTLD_NOLOAD) == 0) before_loading(static_cast<int>(b), false);
}
INTERCEPT_BEFORE(dlmopen) { before_loading(static_cast<int>(c), a != LM_ID_BASE); }

INTERCEPT(int, dlclose, (void* library)) {
  const int result = real_dlclose()(library);
  if (settings.stacks && active()) check_for_unloaded_code();
  return result;
}

}  // namespace readshim::shim
