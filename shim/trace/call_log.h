// Logging of calls: a record each while there is room, and a place in a tally otherwise.
#pragma once

#include "shim/abi/record_writer.h"
#include "shim/base/lane.h"
#include "shim/trace/trace_guard.h"

namespace readshim::shim {

inline bool has_room(const Lane& lane) {
  return lane.chunk != nullptr && abi::has_room_for_call(*lane.chunk);
}

[[gnu::always_inline]] inline void append_call(Lane& lane, abi::Call& call) {
  call.thread = lane.thread;
  const bool interrupted = lane.appending;
  lane.appending = true;
  compiler_fence();
  auto* records = reinterpret_cast<uint8_t*>(lane.chunk + 1);
  const uint8_t* end = lane.codec.encode(call, records + lane.chunk->used, interrupted);
  shared(lane.chunk->used).store(static_cast<uint32_t>(end - records), kRelease);
  compiler_fence();
  lane.appending = false;
}

// Finds room for the call's record. If there is none, adds the call to a tally.
void log_call_slowly(Lane& lane, abi::Call call);

[[gnu::always_inline]] inline void log_call(const Entry& entry, abi::Call& call) {
  if (rarely(!has_room(entry.lane()) || trace_may_fault)) return log_call_slowly(entry.lane(), call);
  append_call(entry.lane(), call);
}

}  // namespace readshim::shim
