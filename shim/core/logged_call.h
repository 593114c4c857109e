#pragma once

#include "shim/base/clock.h"
#include "shim/base/function_ref.h"
#include "shim/base/hash.h"
#include "shim/base/settings.h"
#include "shim/base/sys.h"
#include "shim/core/session.h"
#include "shim/files/open_file.h"
#include "shim/trace/call_log.h"

namespace readshim::shim {

// A call other than a read, on its way into the trace.
struct LoggedCall : abi::Call {
  explicit LoggedCall(abi::Op op, uint64_t file_offset = 0, uint64_t bytes = 0) {
    kind.op = op;
    offset = static_cast<int64_t>(file_offset);
    length = bytes;
  }

  // Makes and times the real call, and returns what it does.
  long run(RealCall real) {
    if (!settings.logging()) return real();
    start = ticks();
    const long returned = real();
    duration = ticks() - start;
    result = returned == -1 ? -errno : returned;
    if (returned == -1) kind.reason = abi::Reason::failed;
    return returned;
  }

  void log(const Entry& entry, uint32_t file_id) {
    file = file_id;
    if (start == 0) start = ticks();
    if (settings.logging() && entry && active()) log_call(entry, *this);
  }
  void log(const Entry& entry, const OpenFile& open_file) {
    if (open_file.named_in_session.load(kRelaxed) != session_number.load(kRelaxed)) return;
    kind.strategy = open_file.current_binding().rule.strategy;
    log(entry, open_file.id);
  }
};

// Tells the analyzer that the policy's advice took effect on a file.
inline void log_advice(const Entry& entry, uint32_t file_id, abi::Advice advice) {
  LoggedCall call(abi::Op::advise);
  call.kind.argument = static_cast<uint8_t>(advice);
  call.log(entry, file_id);
}

}  // namespace readshim::shim
