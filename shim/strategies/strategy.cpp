#include "shim/strategies/strategy.h"

#include "shim/base/pool.h"
#include "shim/files/descriptors.h"
#include "shim/files/guard_state.h"
#include "shim/strategies/flight_ring.h"
#include "shim/trace/trace_file.h"

namespace readshim::shim {

extern const Strategy kMmapStrategy, kDirectStrategy, kBufferedStrategy, kPrereadStrategy;

namespace {

// The program's own call, always.
struct Native final : Binding {
  using Binding::Binding;
  static Needs needs_of(const abi::Rule& /*rule*/) { return {}; }
};
constexpr Strategy kNativeStrategy = Strategy::of<Native>();

const Strategy& strategy_of(const abi::Rule& rule) {
  static constexpr std::array kAll{&kNativeStrategy, &kMmapStrategy, &kDirectStrategy, &kBufferedStrategy,
                                   &kPrereadStrategy};
  static_assert(kAll.size() == abi::kStrategyNames.size());
  return *kAll[static_cast<size_t>(rule.strategy)];
}

struct alignas(16) BindingMemory {
  std::array<std::byte, kLargestBinding> bytes;
};
READSHIM_PER_PROCESS(Pool<BindingMemory>, bindings);

}  // namespace

void find_policy_needs(const abi::Policy& policy) {
  for (const abi::Rule& rule : policy.rules()) {
    Needs needs = strategy_of(rule).needs_of(rule);
    needs.hints = rule.no_prefetch;
    if (needs.ring) flight_ring::reserve_place();
    for (const auto need :
         {&Needs::reads, &Needs::bus_guard, &Needs::locks, &Needs::changes, &Needs::mappings, &Needs::hints})
      policy_needs.*need |= needs.*need;
    policy_needs.guard |= needs.takes_files() && !rule.libc_only;
  }
}

Binding* make_binding(const abi::Rule& rule) {
  BindingMemory* memory = bindings.take();
  return memory != nullptr ? strategy_of(rule).make(memory, rule) : nullptr;
}

void destroy_binding(Binding& binding) {
  if (binding.holds_resources) binding.dispose();
  bindings.give(reinterpret_cast<BindingMemory*>(&binding));
}

bool may_acquire(const Access& access) {
  // Close empties the descriptor's slot and then reads this flag. We set the flag and then read the slot, so
  // at least one of the two sees the other.
  access.binding.holds_resources = true;
  return forks_under_way == 0 && !is_standing_down &&
         refusal_to_keep_state(access.binding.rule) == abi::Reason::none &&
         Descriptors::names(access.fd, access.file);
}

Served give_up(const Access& access, abi::Reason reason) {
  access.binding.fallback = reason;
  access.file.quick_view = nullptr;
  return {0, reason};
}

Served read_plainly(int fd, char* buffer, size_t length, uint64_t offset, abi::Reason reason) {
  return served_by_kernel(count_known_read(sys::call(SYS_pread64, fd, buffer, length, offset)), length,
                          reason);
}

}  // namespace readshim::shim
