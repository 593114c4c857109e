#include "shim/trace/call_log.h"

#include "shim/base/hash.h"
#include "shim/base/lock.h"
#include "shim/trace/facts.h"

namespace readshim::shim {
namespace {

using Tallies = HashCache<32768, 32, 3>;
READSHIM_PER_PROCESS(Tallies, tallies);

bool next_chunk(Lane& lane) {
  const Lock lock;
  abi::Chunk* chunk = settings.logging() ? writer.append_call_chunk(lane.chunk_bytes) : nullptr;
  if (chunk == nullptr) return false;
  if (lane.chunk != nullptr) unmap_trace(lane.chunk, lane.chunk->size);
  lane.chunk = chunk;
  lane.codec = {};
  return true;
}

// Each stripe has tallies of its own, so that threads seldom write to the same one.
void count(const abi::Call& call) {
  const auto find = [](uint64_t key) {
    return reinterpret_cast<abi::TallyFact*>(tallies.find(mix(stripe(), key)).value_or(0));
  };
  writer.count(call, find, [](uint64_t key, abi::TallyFact fresh) {
    fresh.stripe = stripe();
    abi::TallyFact* tally = writer.append_fact(fresh);
    if (tally != nullptr) tallies.insert(mix(stripe(), key), reinterpret_cast<uint64_t>(tally));
    return tally;
  });
}

}  // namespace

void log_call_slowly(Lane& lane, abi::Call call) {
  if (trace_header == nullptr) return;
  const TraceWrite write;
  if (has_room(lane) || (writer.takes_records() && next_chunk(lane))) {
    append_call(lane, call);
  } else {
    count(call);
  }
}

}  // namespace readshim::shim
