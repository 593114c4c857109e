#include "shim/trace/ahead_tally.h"

#include <utility>

#include "shim/base/hash.h"
#include "shim/trace/facts.h"
#include "shim/trace/trace_file.h"

namespace readshim::shim {
namespace {

// A file that is opened again keeps its fact.
READSHIM_PER_PROCESS(HashCache<32768>, facts);

}  // namespace

abi::AheadFact* AheadTally::fact_for(uint32_t file) {
  if (const uint32_t session = session_number.load(kRelaxed); std::exchange(session_, session) != session)
    fact_ = nullptr;
  if (fact_ != nullptr || trace_header == nullptr) return fact_;
  const uint64_t key = mix(0, file);
  if (const auto known = facts.find(key)) return fact_ = reinterpret_cast<abi::AheadFact*>(*known);
  fact_ = writer.append_fact(abi::AheadFact{{}, file, {}, 0, 0});
  if (fact_ != nullptr) facts.insert(key, reinterpret_cast<uint64_t>(fact_));
  return fact_;
}

void AheadTally::count_start(uint32_t file, uint64_t bytes, uint64_t in_flight) {
  abi::AheadFact* fact = fact_for(file);
  if (fact == nullptr) return;
  const TraceWrite write;
  shared(fact->started_bytes).fetch_add(bytes, kRelaxed);
  raise_to(shared(fact->most_in_flight), in_flight);
}

void AheadTally::count_arrival(uint32_t file, abi::Mechanism mechanism, uint64_t bytes) {
  abi::AheadFact* fact = fact_for(file);
  if (fact == nullptr) return;
  const TraceWrite write;
  shared(fact->bytes[static_cast<size_t>(mechanism)]).fetch_add(bytes, kRelaxed);
}

}  // namespace readshim::shim
