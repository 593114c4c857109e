// The path of every read: find the file, let its strategy serve it or make the real call, and log it.
//
// It is inlined into each wrapper. A system call clears the processor's return predictions, so every frame
// between the program and libc would cost a mispredicted return.
#pragma once

#include "shim/base/clock.h"
#include "shim/base/own_fd.h"
#include "shim/base/settings.h"
#include "shim/base/switchboard.h"
#include "shim/base/sys.h"
#include "shim/core/bindings.h"
#include "shim/core/serve.h"
#include "shim/core/standby.h"
#include "shim/core/tracking.h"
#include "shim/files/sharing.h"
#include "shim/files/vouching.h"
#include "shim/trace/call_log.h"
#include "shim/trace/stacks.h"
#include "shim/trace/trace_file.h"

namespace readshim::shim {

// Where a real read at the file position began, if the trace wants to know.
inline int64_t locate_read(const Access& access, uint64_t bytes, bool logs) {
  return access.file.position.after_real_read(DescriptorPosition{access.file, access.fd},
                                              static_cast<int64_t>(bytes), logs);
}
// A read past the known end is how we learn that a file has grown.
void note_growth(const Access& access);

[[gnu::always_inline]] inline void begin_read(const Entry& entry, abi::Op op, abi::Call& call, bool logs) {
  call.kind.op = op;
  if (rarely(!logs)) return;
  if (rarely(settings.stacks)) call.stack = capture_stack(entry);
  call.start = ticks();
}

[[gnu::always_inline]] inline void stop_clock(abi::Call& call, bool logs) {
  if (usually(logs)) call.duration = ticks() - call.start;
}

template <bool kIsLive>
[[gnu::always_inline]] inline void finish_read(const Access& access, abi::Call& call, bool logs) {
  const OpenFile& file = access.file;
  if (access.binding.needs.reads && call.result > 0 && call.offset >= 0 &&
      static_cast<uint64_t>(call.offset) + call.bytes() > file.size.load(kRelaxed)) [[unlikely]] {
    note_growth(access);
  }
  if (rarely(!logs && !kIsLive)) return;
  if (call.rewritten > 0 && rarely(access.binding.rule.stable) && file.vouched.load(kRelaxed) == nullptr)
    rely_on_stability(access.file);
  if (kIsLive && file.kind != abi::FileKind::pseudo)
    count_on_switchboard(call.bytes(), call.rewritten,
                         settings.standby ? ticks_in_nanoseconds(call.duration) : 0);
  if (!logs) return;
  call.kind.strategy = access.binding.rule.strategy;
  call.kind.argument = file.direct.load(kRelaxed) ? 1 : 0;
  call.file = file.id;
  // Not in the child of a signal handler that forked during the call: the lane is the parent's.
  if (usually(still_active()) || (active() && thread_lane != nullptr)) log_call(access.entry, call);
}

// A read of a pipe, a socket or anything else that is not a file, which may block for ever, and so holds no
// lane.
long read_other(int fd, RealCall real);

// With kIsLive, the policy is being switched.
template <bool kIsLive, class Real>
[[gnu::always_inline]] inline long read_file(const Entry& entry, OpenFile& file, const ReadRequest& request,
                                             const Real& real) {
  const bool logs = kIsLive ? follow_switchboard(entry, file, request.fd) : settings.logging();
  const Access access{entry, file, file.current_binding(), request.fd};
  abi::Call call;
  begin_read(entry, request.op, call, logs);
  // Traffic that is paced says nothing by its rate, so on standby every read is timed.
  const bool times = logs || (kIsLive && settings.standby);
  if (times && !logs) call.start = ticks();
  const abi::Reason fallback = access.binding.fallback.load(kRelaxed);
  const Outcome served = fallback == abi::Reason::none ? serve(access, request) : Outcome{fallback};
  abi::Reason reason = served.reason;
  if (served.is_done) {
    stop_clock(call, times);
    call.offset = served.offset;
    call.result = served.result;
    call.rewritten = served.rewritten;
    call.length = request.length();
  } else {
    // After a real read the position is normally never held again. That would slow the next arm, so here it
    // is only lent to the kernel.
    const bool lends = kIsLive && !request.has_offset && fallback != abi::Reason::none;
    const DescriptorPosition kernel{file, request.fd};
    if (lends) {
      file.position.lend(kernel);
    } else if (!request.has_offset) {
      file.position.before_real_read(kernel);
    }
    call.result = sys::from_libc(real());
    stop_clock(call, times);
    count_known_read(call.result);
    // A vector that the kernel refused may not be there to look at.
    call.length = call.result >= 0 || !request.is_vector() ? request.length() : 0;
    call.offset = request.has_offset ? request.offset : locate_read(access, call.bytes(), logs);
    if (lends) file.position.end_loan();
    if (!access.binding.needs.reads) {
      reason = abi::Reason::none;
    } else if (reason <= abi::Reason::direct_removed) {
      call.rewritten = call.bytes();
    }
  }
  call.kind.reason = reason;
  finish_read<kIsLive>(access, call, logs);
  return sys::to_libc(call.result);
}

long read_file_live(const Entry& entry, OpenFile& file, ReadRequest request, RealCall real);

template <class Real>
[[gnu::always_inline]] inline long handle_read(const ReadRequest& request, const Real& real) {
  if (!active() || (stands_by() && usually(!OwnFds::may_hold(request.fd)))) return real();
  Entry entry;
  OpenFile* file = find_file(entry, request.fd);
  if (rarely(file == nullptr)) {
    entry.leave();
    return read_other(request.fd, real);
  }
  if (rarely(switchboard != nullptr)) return read_file_live(entry, *file, request, real);
  return read_file<false>(entry, *file, request, real);
}

// copy_file_range, sendfile and splice: logged as reads of the source, which the kernel does itself.
long handle_kernel_copy(abi::Op op, int source, const int64_t* offset, int destination, size_t length,
                        RealCall real);

}  // namespace readshim::shim
