#include "shim/base/switchboard.h"

#include <bit>

#include "shim/base/atomics.h"
#include "shim/base/settings.h"

namespace readshim::shim {
namespace {

static_assert(abi::Policy::kMaxRules <= 32);

READSHIM_THREAD_LOCAL abi::Switchboard::Counter* thread_counter = nullptr;

}  // namespace

READSHIM_IN_CHILD(forget, leave_the_parents_counter) { thread_counter = nullptr; }

uint32_t rules_matching(std::string_view path, std::string_view alias) {
  uint32_t matching = 0;
  uint32_t bit = 1;
  for (const abi::Rule& rule : settings.policy->rules()) {
    if (rule.glob.empty() || abi::glob_matches_file(rule.glob, path, alias)) matching |= bit;
    bit <<= 1;
  }
  return matching;
}

const abi::Rule* rule_in_force(uint32_t matching, uint64_t order) {
  const uint32_t both = matching & static_cast<uint32_t>(order);
  return both != 0 ? &settings.policy->rules()[std::countr_zero(both)] : nullptr;
}

void count_on_switchboard(uint64_t bytes, uint64_t rewritten_bytes, uint64_t read_ns) {
  abi::Switchboard::Counter* counter = thread_counter;
  if (rarely(counter == nullptr)) {
    auto& all = switchboard->counters;
    counter = thread_counter = &all[switchboard->counters_taken.fetch_add(1, kRelaxed) % all.size()];
  }
  counter->calls.fetch_add(1, kRelaxed);
  counter->bytes.fetch_add(bytes, kRelaxed);
  if (rewritten_bytes != 0) counter->rewritten_bytes.fetch_add(rewritten_bytes, kRelaxed);
  if (read_ns != 0) counter->read_ns.fetch_add(read_ns, kRelaxed);
}

}  // namespace readshim::shim
