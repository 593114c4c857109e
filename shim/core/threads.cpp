#include "shim/core/threads.h"

#include <climits>
#include <cstring>

#include "shim/base/dispatch.h"
#include "shim/base/libc.h"
#include "shim/base/pointers.h"
#include "shim/base/pool.h"
#include "shim/base/real.h"
#include "shim/base/settings.h"
#include "shim/base/sys.h"
#include "shim/core/guard.h"
#include "shim/core/session.h"
#include "shim/strategies/flight_ring.h"
#include "shim/strategies/strategy.h"

namespace readshim::shim {
namespace {

struct Launch {
  ThreadFunction function = nullptr;
  void* argument = nullptr;
  bool has_sigsys_hidden = false;
};
READSHIM_PER_PROCESS(Pool<Launch>, launches);

constexpr pthread_key_t kNoKey = UINT_MAX;
READSHIM_INHERITED pthread_key_t exit_key = kNoKey;
using GetMask = int(const pthread_attr_t*, sigset_t*);
READSHIM_INHERITED GetMask* get_mask = nullptr;  // from glibc 2.32

// libc blocks every signal at the very end of a thread, and then frees memory, which an allocator may do with
// an inline call. So the thread is disarmed first, but in the last round of the program's own destructors.
void disarm_in_the_end(void* round) {
  // Once the first thread is gone, the last one runs the program's exit handlers, after it was disarmed.
  if (sys::call(SYS_gettid) == sys::pid()) end_guard(abi::Reason::inline_calls);
  const auto next = reinterpret_cast<uintptr_t>(round) + 1;
  if (next > PTHREAD_DESTRUCTOR_ITERATIONS) return dispatch::disarm_thread();
  thread_functions.set_key(exit_key, reinterpret_cast<void*>(next));
}

[[gnu::noinline]] Launch arm(Launch* given) {
  const Launch launch = *given;
  launches.give(given);
  if (thread_functions.set_key(exit_key, reinterpret_cast<void*>(1)) != 0 ||
      !dispatch::arm_thread(launch.has_sigsys_hidden))
    end_guard(abi::Reason::no_guard);
  return launch;
}

// Its last call compiles to a jump, so it leaves no frame in the program's backtraces.
void* start_thread(void* given) {
  const Launch launch = arm(static_cast<Launch*>(given));
  return launch.function(launch.argument);
}

void before_second_thread() {
  if (active()) {
    flight_ring::empty();
    start_guard();
  }
  has_seen_no_thread.store(0, kRelaxed);
}

}  // namespace

// This early, since glibc calls the program's allocator for keys from the 33rd on.
void prepare_for_threads() {
  if (auto* flag = imported<std::atomic<char>>("__libc_single_threaded")) only_thread_flag = flag;
  auto* make_key = imported<decltype(pthread_key_create)>("pthread_key_create");
  if (make_key == nullptr) return;
  thread_functions = {make_key, imported<decltype(pthread_setspecific)>("pthread_setspecific"),
                      imported<void()>("pthread_testcancel")};
  return_lanes_at_thread_exit();
  if (!policy_needs.guard && !settings.standby) return;
  get_mask = imported<GetMask>("pthread_attr_getsigmask_np");
  if (make_key(&exit_key, disarm_in_the_end) == 0)
    thread_functions.set_key(exit_key, reinterpret_cast<void*>(1));
}

int handle_new_thread(const pthread_attr_t* attributes, ThreadFunction function, void* argument,
                      FunctionRef<int(ThreadFunction, void*)> real) {
  before_second_thread();
  Launch* launch = dispatch::is_on() && exit_key != kNoKey ? launches.take() : nullptr;
  if (launch == nullptr) {
    if (dispatch::is_on()) end_guard(abi::Reason::no_memory);
    dispatch::disarm_thread();
    return real(function, argument);
  }
  sigset_t own_mask;
  const bool inherits_mask =
      attributes == nullptr || get_mask == nullptr || get_mask(attributes, &own_mask) != 0;
  *launch = {function, argument, inherits_mask && dispatch::is_hidden()};
  const int error = real(start_thread, launch);
  if (error != 0) launches.give(launch);
  return error;
}

const pthread_attr_t* with_room_for_the_shim(const pthread_attr_t* attributes, pthread_attr_t& copy) {
  constexpr size_t kSmall = 64 << 10, kRoom = 32 << 10;
  if (attributes == nullptr || !libc().is_musl() || !active()) return attributes;
  size_t size = 0;
  void* own_stack = nullptr;
  // musl fails the first call unless the program has brought a stack of its own.
  if (imported<decltype(pthread_attr_getstack)>("pthread_attr_getstack")(attributes, &own_stack, &size) ==
          0 ||
      imported<decltype(pthread_attr_getstacksize)>("pthread_attr_getstacksize")(attributes, &size) != 0 ||
      size >= kSmall)
    return attributes;
  constexpr size_t kSizeInMusl = 56;
  std::memcpy(&copy, attributes, kSizeInMusl);
  imported<decltype(pthread_attr_setstacksize)>("pthread_attr_setstacksize")(&copy, size + kRoom);
  return &copy;
}

void before_helper_thread(const sigevent* notice) {
  before_second_thread();
  if (!active() || !policy_needs.takes_files()) return;
  const bool runs_the_programs_code =
      notice != nullptr && Pointers().can_read(notice) && notice->sigev_notify == SIGEV_THREAD;
  if (runs_the_programs_code && !arch::kCanScanCode) end_guard(abi::Reason::inline_calls);
}

}  // namespace readshim::shim
