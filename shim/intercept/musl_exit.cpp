// musl has no on_exit. So the status is noted on its way into exit, and the trace is ended by a destructor,
// which runs last because a preloaded library is set up first.
//
// exports.map gives these wrappers a version that glibc's programs do not ask for, and musl ignores versions.
#include <utility>

#include "shim/base/libc.h"
#include "shim/core/session.h"
#include "shim/intercept/intercept.h"
#include "shim/trace/facts.h"

namespace readshim::shim {
namespace {

using Main = int (*)(int, char**, char**);

READSHIM_INHERITED Main programs_main = nullptr;
READSHIM_INHERITED std::atomic<int> exit_status{0};

int run_main(int count, char** arguments, char** environment) {
  return exit_status = programs_main(count, arguments, environment);
}

[[gnu::destructor]] void end_library() {
  if (libc().is_musl()) before_exit(exit_status);
}

}  // namespace

INTERCEPT(int, __libc_start_main, (Main main, int count, char** arguments, long a, long b, long c, long d)) {
  if (libc().is_musl()) {
    arguments_at_start = arguments;
    programs_main = std::exchange(main, run_main);
  }
  return real___libc_start_main()(main, count, arguments, a, b, c, d);
}

INTERCEPT(void, exit, (int status)) {
  exit_status = status;
  real_exit()(status);
}

}  // namespace readshim::shim
