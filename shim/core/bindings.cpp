#include "shim/core/bindings.h"

#include "shim/base/hash.h"
#include "shim/base/settings.h"
#include "shim/base/switchboard.h"
#include "shim/core/guard.h"
#include "shim/files/descriptors.h"
#include "shim/files/inode_notes.h"
#include "shim/files/mounts.h"
#include "shim/files/naming.h"
#include "shim/files/sharing.h"
#include "shim/files/vouching.h"

namespace readshim::shim {
namespace {

using abi::Reason;

constexpr abi::Rule kNoRule;

Reason fallback_of(Binding& binding, OpenFile& file, int fd) {
  if (!binding.needs.reads) return Reason::same_call;
  if (file.kind != abi::FileKind::regular) return Reason::not_regular;
  if (file.size < binding.rule.min_size) return Reason::too_small;
  confirm_mount(file, fd);
  const Reason fallback = binding.attach(file, fd);
  if (!file.readable) return Reason::unusual_request;
  // The guard may end at any time, so serve() checks it at each read, and its answer here is not needed.
  if (fallback == Reason::none) require_guard(binding.rule);
  return fallback;
}

const abi::Rule& or_no_rule(const abi::Rule* rule) { return rule != nullptr ? *rule : kNoRule; }

Binding* find_binding(const OpenFile& file, const abi::Rule& rule) {
  Binding* found = nullptr;
  file.for_each_binding([&](Binding& binding) { found = &binding.rule == &rule ? &binding : found; });
  return found;
}

Binding* binding_for(OpenFile& file, const abi::Rule* given) {
  const abi::Rule& rule = or_no_rule(given);
  if (Binding* found = find_binding(file, rule)) return found;
  Binding* made = make_binding(rule);
  if (made == nullptr) return nullptr;
  made->older = file.newest_binding.load(kRelaxed);
  file.newest_binding.store(made, kRelease);
  return made;
}

void publish(OpenFile& file, int fd, Binding& binding) {
  binding.fallback.store(fallback_of(binding, file, fd), kRelaxed);
  file.binding.store(&binding, kRelease);
}

// Whether a binding that has been swapped out is still as publish() would leave it, and the current one has
// nothing to undo. Otherwise the swap takes the Lock, which costs two system calls.
bool can_swap_in_place(const OpenFile& file, const Binding& current, const Binding& next) {
  if (file.direct.load(kRelaxed) || current.needs.changes || next.needs.changes) return false;
  const Reason fallback = next.fallback.load(kRelaxed);
  return !next.needs.reads || fallback == Reason::none || fallback == Reason::not_regular ||
         (fallback == Reason::too_small && file.size.load(kRelaxed) < next.rule.min_size);
}

[[gnu::noinline]] void name_in_this_session(const Entry& entry, OpenFile& file, int fd) {
  const Lock lock;
  if (!settings.logging() || file.named_in_session == session_number) return;
  if (file.kind == abi::FileKind::regular) refresh_size(file, fd);
  name_file(entry, fd, nullptr, file);
}

}  // namespace

bool bind(OpenFile& file, int fd, const abi::Rule* rule) {
  if (switchboard != nullptr) start_guard();  // or a later arm could not hold this file's position
  if (rule != nullptr && rule->no_prefetch && file.kind == abi::FileKind::regular) require_guard(*rule);
  Binding* binding = binding_for(file, rule);
  if (binding != nullptr) publish(file, fd, *binding);
  return binding != nullptr;
}

bool rebind(OpenFile& file, int fd, const abi::Rule* rule) {
  const Lock lock;
  Binding* binding = Descriptors::names(fd, file) ? binding_for(file, rule) : nullptr;
  if (binding == nullptr) return false;
  file.quick_view = nullptr;
  if (binding->rule.kernel_offset) file.position.before_real_read(DescriptorPosition{file, fd});
  file.current_binding().detach(file, fd);
  // What it read ahead may be older than what the program has read since.
  if (binding->needs.changes) ++notes_of(file).writes;
  publish(file, fd, *binding);
  return true;
}

bool follow_switchboard(const Entry& entry, OpenFile& file, int fd) {
  const uint32_t session = session_number.load(kAcquire);
  if (rarely(file.named_in_session.load(kAcquire) != session)) name_in_this_session(entry, file, fd);
  const uint64_t order = switchboard->order.load(kAcquire);
  const abi::Rule* in_force = rule_in_force(file.matching_rules, order);
  // If a session has begun meanwhile, the file's bits may stand for other rules.
  compiler_fence();
  const abi::Rule& rule = or_no_rule(session_number.load(kAcquire) == session ? in_force : nullptr);
  if (const Binding& current = file.current_binding(); rarely(&current.rule != &rule)) {
    if (Binding* next = find_binding(file, rule);
        next != nullptr && can_swap_in_place(file, current, *next)) {
      file.binding.store(next, kRelease);
    } else {
      rebind(file, fd, &rule);
    }
  }
  return (order & abi::Switchboard::kLogReads) != 0;
}

void reconsider(OpenFile& file, int fd) {
  // A small file that grows comes here at every read of its new end, and seldom has grown enough.
  const Binding& current = file.current_binding();
  if (!current.needs.reads || (current.fallback == Reason::too_small && file.size < current.rule.min_size))
    return;
  const Lock lock;
  file.quick_view = nullptr;
  publish(file, fd, file.current_binding());
}

abi::Advice advice_for(const OpenFile& file) {
  const Binding& binding = file.current_binding();
  const bool taken =
      file.kind == abi::FileKind::regular && file.readable && binding.fallback != Reason::too_small;
  return taken ? binding.rule.advice : abi::Advice::unset;
}

void finish_with_file(OpenFile& file, int fd) {
  check_stability(file, fd);
  file.for_each_binding([&](Binding& binding) {
    if (!binding.holds_resources) return;
    if (const Entry entry; entry) binding.finish(entry, fd);
  });
}

void release_file(OpenFile& file) {
  file.for_each_binding([](Binding& binding) {
    if (binding.holds_resources) binding.release(Lock());
  });
}

void discard_file(OpenFile& file) {
  retire_open_file(file, [](OpenFile& unused) { unused.for_each_binding(destroy_binding); });
}

}  // namespace readshim::shim
