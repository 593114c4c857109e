// What the shim asks of libc about threads. glibc before 2.34 has these functions only once libpthread is
// loaded, and neither it nor musl may say whether there is a second thread.
#pragma once

#include <pthread.h>

#include "shim/base/atomics.h"
#include "shim/base/fork.h"

namespace readshim::shim {

// Cleared by the wrapper of every function that may start a thread.
inline READSHIM_INHERITED std::atomic<char> has_seen_no_thread{1};
// glibc's own flag, where it has one.
inline READSHIM_INHERITED std::atomic<char>* only_thread_flag = &has_seen_no_thread;

// Once false, false for good, in forked children too.
[[gnu::always_inline]] inline bool is_only_thread() { return only_thread_flag->load(kRelaxed) != 0; }

// All null if the process started with no libpthread, and while the shim is off.
struct ThreadFunctions {
  int (*make_key)(pthread_key_t*, void (*)(void*));
  int (*set_key)(pthread_key_t, const void*);
  void (*test_cancel)();
};
inline READSHIM_INHERITED ThreadFunctions thread_functions{};

// Acts on a request to cancel this thread, as libc's blocking functions do.
[[gnu::always_inline]] inline void test_cancel() {
  if (!is_only_thread() && thread_functions.test_cancel != nullptr) thread_functions.test_cancel();
}

}  // namespace readshim::shim
