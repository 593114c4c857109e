// Starting threads, by name or as a side effect.
#include <aio.h>

#include "shim/base/dispatch.h"
#include "shim/base/pointers.h"
#include "shim/core/session.h"
#include "shim/core/threads.h"
#include "shim/files/inode_notes.h"
#include "shim/intercept/intercept.h"

namespace readshim::shim {

INTERCEPT(int, pthread_create,
          (pthread_t * thread, const pthread_attr_t* attributes, ThreadFunction function, void* argument)) {
  return handle_new_thread(attributes, function, argument, [&](ThreadFunction given, void* with) {
    pthread_attr_t copy;
    return real_pthread_create()(thread, with_room_for_the_shim(attributes, copy), given, with);
  });
}

// Its function returns an int, in the same register.
INTERCEPT(int, thrd_create, (void* thread, ThreadFunction function, void* argument)) {
  return handle_new_thread(nullptr, function, argument, [&](ThreadFunction given, void* with) {
    return real_thrd_create()(thread, given, with);
  });
}

// A lone thread can cancel itself, and its reads must then be cancellation points. glibc does not always
// clear the flag that the shim sees, and a cleared flag is never wrong.
INTERCEPT(int, pthread_cancel, (pthread_t thread)) {
  if (is_only_thread()) {
    before_helper_thread(nullptr);
    *only_thread_flag = 0;
  }
  return real_pthread_cancel()(thread);
}

static void before_notice(long notice) {
  const auto* event = reinterpret_cast<const sigevent*>(notice);
  if (event != nullptr && Pointers().can_read(event) && event->sigev_notify == SIGEV_THREAD)
    before_helper_thread(event);
}
INTERCEPT_BEFORE(timer_create) {
  if (active()) before_notice(b);
}
INTERCEPT_BEFORE(mq_notify) {
  if (active()) before_notice(b);
}

// For these, glibc starts a thread with every signal blocked, and calls the allocator meanwhile.
INTERCEPT(int, getaddrinfo_a, (int mode, void* requests, int count, sigevent* notice)) {
  before_helper_thread(notice);
  const dispatch::Disarmed scope;
  return real_getaddrinfo_a()(mode, requests, count, notice);
}

// glibc's own threads make these reads and writes, past the wrappers.
static void before_request(const aiocb* request, bool may_write) {
  if (may_write) any_file_written_unseen = true;
  before_helper_thread(request != nullptr ? &request->aio_sigevent : nullptr);
}

INTERCEPT(int, aio_read, (aiocb * request)) {
  before_request(request, false);
  const dispatch::Disarmed scope;
  return real_aio_read()(request);
}
INTERCEPT_ALIAS(aio_read, aio_read64)

INTERCEPT(int, aio_write, (aiocb * request)) {
  before_request(request, true);
  const dispatch::Disarmed scope;
  return real_aio_write()(request);
}
INTERCEPT_ALIAS(aio_write, aio_write64)

INTERCEPT(int, aio_fsync, (int operation, aiocb* request)) {
  before_request(request, false);
  const dispatch::Disarmed scope;
  return real_aio_fsync()(operation, request);
}
INTERCEPT_ALIAS(aio_fsync, aio_fsync64)

INTERCEPT(int, lio_listio, (int mode, aiocb* const* requests, int count, sigevent* notice)) {
  for (int i = 0; i < count; ++i) before_request(requests[i], true);
  before_helper_thread(notice);
  const dispatch::Disarmed scope;
  return real_lio_listio()(mode, requests, count, notice);
}
INTERCEPT_ALIAS(lio_listio, lio_listio64)

}  // namespace readshim::shim
