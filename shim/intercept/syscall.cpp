// syscall(), which reaches the kernel past every other wrapper; and the one call that libc leaves to code
// outside itself.
#include <cstdarg>

#include "shim/base/clock.h"
#include "shim/base/dispatch.h"
#include "shim/core/system_calls.h"
#include "shim/intercept/intercept.h"

namespace readshim::shim {

INTERCEPT(long, syscall, (long number, ...)) {
  std::array<long, 6> arguments{};
  va_list rest;
  va_start(rest, number);
  for (long& argument : arguments) argument = va_arg(rest, long);
  va_end(rest);
  return handle_system_call(real_syscall(), number, arguments);
}

// The vDSO cannot read a clock of CPU time, and makes the system call inline. Servers ask for one at each
// request, which is too often to be trapped.
WRAPPER(int, clock_gettime, (clockid_t clock, timespec* time)) {
  const bool is_cpu_time = clock < 0 || clock == CLOCK_PROCESS_CPUTIME_ID || clock == CLOCK_THREAD_CPUTIME_ID;
  if (rarely(is_cpu_time) && dispatch::is_on()) {
    static READSHIM_INHERITED std::atomic<void*> libcs{nullptr};
    if (libcs.load(kRelaxed) == nullptr) libcs.store(libc_function("clock_gettime"), kRelaxed);
    if (libcs.load(kRelaxed) == reinterpret_cast<void*>(real_clock_gettime()))
      return static_cast<int>(sys::gate.load(kRelaxed)(SYS_clock_gettime, clock, time));
  }
  return real_clock_gettime()(clock, time);
}

}  // namespace readshim::shim
