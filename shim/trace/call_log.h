// Logging of calls: a record each while there is room, and a place in a tally otherwise.
#pragma once

#include "shim/base/lane.h"

namespace readshim::shim {

// Finds the lane room for the call's record. If there is none, counts the call and returns false.
bool make_room_or_tally(Lane& lane, abi::Call call);

[[gnu::always_inline]] inline void log_call(const Entry& entry, abi::Call& call) {
  Lane& lane = entry.lane();
  if (lane.chunk == nullptr || sizeof(abi::Chunk) + lane.chunk->used + abi::kMaxCallSize > lane.chunk->size)
      [[unlikely]] {
    if (!make_room_or_tally(lane, call)) return;
  }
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

void reset_call_log_in_child();

}  // namespace readshim::shim
