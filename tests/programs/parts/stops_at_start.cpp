// Preloaded after the shim, it stops the first program that loads it before main, so that a controller can
// ring in time.
#include <unistd.h>

#include <csignal>
#include <cstdlib>

[[gnu::constructor]] static void stop_once() {
  if (getenv("STOP_AT_START") == nullptr) return;
  unsetenv("STOP_AT_START");
  close(-1);  // starts the shim, if its constructor has not run yet
  raise(SIGSTOP);
}
