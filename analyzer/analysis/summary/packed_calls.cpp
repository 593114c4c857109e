#include "analyzer/analysis/summary/packed_calls.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "shim/abi/call_codec.h"

namespace readshim {
namespace {

uint64_t ticks_in_ns(uint64_t ticks, double ns_per_tick) {
  return static_cast<uint64_t>(std::min(static_cast<double>(ticks) * ns_per_tick, 1e18));
}

}  // namespace

void PackedCalls::add(abi::Call call, double ns_per_tick, bool is_earlier) {
  const bool is_read = abi::is_read(call.kind.op);
  call.start = call.file = call.thread = call.stack = 0;
  call.duration = ticks_in_ns(call.duration, ns_per_tick);
  if (is_read && !is_earlier) read_bytes_ += call.bytes();
  std::array<uint8_t, abi::kMaxCallSize> record;
  const uint8_t* end = abi::CallCodec().encode(call, record.data());
  bytes_ += static_cast<char>(is_earlier ? Tag::earlier_call : Tag::call);
  bytes_.append(reinterpret_cast<const char*>(record.data()), static_cast<size_t>(end - record.data()));
}

void PackedCalls::add(abi::TallyFact tally, double ns_per_tick) {
  tally.ticks = ticks_in_ns(tally.ticks, ns_per_tick);
  tally.longest_ticks = ticks_in_ns(tally.longest_ticks, ns_per_tick);
  if (abi::is_read(tally.call.op)) read_bytes_ += tally.bytes;
  bytes_.reserve(bytes_.size() + 1 + sizeof tally);
  bytes_ += static_cast<char>(Tag::tally);
  bytes_.append(reinterpret_cast<const char*>(&tally), sizeof tally);
}

void PackedCalls::for_each(const std::function<void(const abi::Call&, bool)>& visit_call,
                           const std::function<void(const abi::TallyFact&)>& visit_tally) const {
  const auto* at = reinterpret_cast<const uint8_t*>(bytes_.data());
  for (const uint8_t* end = at + bytes_.size(); at < end;) {
    const auto tag = static_cast<Tag>(*at++);
    if (tag == Tag::tally) {
      abi::TallyFact fact{};
      std::memcpy(&fact, at, sizeof fact);
      at += sizeof fact;
      visit_tally(fact);
      continue;
    }
    abi::Call call;
    at = abi::CallCodec().decode(at, call);
    visit_call(call, tag == Tag::earlier_call);
  }
}

}  // namespace readshim
