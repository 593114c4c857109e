#include "shim/core/no_prefetch.h"

#include "shim/base/switchboard.h"
#include "shim/core/logged_call.h"
#include "shim/strategies/strategy.h"

namespace readshim::shim {
namespace {

// A prefault lasts as long as its mapping. Under a switchboard, dropping it would slow the other arms too.
bool drops(PrefetchRules rules, bool is_prefault) {
  if (rules.rule == nullptr || switchboard == nullptr) return rules.rule != nullptr;
  const abi::Rule* in_force = rule_in_force(rules.matching, switchboard->order.load(kRelaxed));
  return !is_prefault && in_force != nullptr && in_force->no_prefetch;
}

// MADV_POPULATE_READ fails on a page that may not be read, and only the guard makes sure that we know of all.
bool can_drop(const Mapping& mapping, Range range, int hint) {
  if (!drops(mapping.prefetch, hint != MADV_WILLNEED)) return false;
  return hint == MADV_WILLNEED ||
         (mapping.is_surely_readable && refusal_to_keep_state(*mapping.prefetch.rule) == abi::Reason::none &&
          mapping.range.begin <= range.begin && range.end <= mapping.range.end);
}

// Linux does nothing for MS_INVALIDATE but check these two things.
bool is_mapped_and_unlocked(Range range) {
  return sys::call(SYS_msync, range.begin, range.end - range.begin, MS_INVALIDATE) == 0;
}

// MADV_POPULATE_READ also fails past the end of the file, and before Linux 5.14. The file may have been
// closed and truncated since it was mapped, so the only way to know is to make the call for the range's last
// page.
bool can_populate_last_page(Range range, RealMemoryHint real) {
  const uint64_t page = sys::page_size();
  const Range last{range.end - page, range.end};
  const int saved_errno = errno;
  const auto populate = [&] {
    return real(reinterpret_cast<void*>(last.begin), page, abi::kMadvPopulateRead);
  };
  const bool succeeded = range.begin < last.begin && handle_prefault(last, populate) == 0;
  errno = saved_errno;
  return succeeded;
}

}  // namespace

// A file in memory has nothing to fetch, and populating its holes takes room that may be gone later.
PrefetchRules prefetch_rules_of(const OpenFile& file) {
  const abi::Rule& rule = file.current_binding().rule;
  const bool may_drop = policy_needs.hints && (rule.no_prefetch || switchboard != nullptr) &&
                        file.kind == abi::FileKind::regular && file.readable && !file.in_memory();
  return may_drop ? PrefetchRules{&rule, file.matching_rules} : PrefetchRules{};
}

bool drops_prefetch(const OpenFile& file, int64_t offset, int64_t length) {
  return offset >= 0 && length >= 0 && drops(prefetch_rules_of(file), false);
}

bool drops_populate(const OpenFile& file, const MapRequest& request) {
  return abi::only_prefetches(request.flags, request.protection) && drops(prefetch_rules_of(file), true);
}

bool drop_hint(Range range, int hint, RealMemoryHint real) {
  if (!policy_needs.hints || !abi::is_prefetch_hint(hint) || has_copies(range)) return false;
  uint64_t droppable = 0;
  for_each_mapping(Lock(), range, [&](const Mapping& mapping) {
    const Range part = abi::clipped(mapping, range).range;
    if (can_drop(mapping, range, hint)) droppable += part.end - part.begin;
  });
  if (droppable != range.end - range.begin || !is_mapped_and_unlocked(range) ||
      (hint != MADV_WILLNEED && !can_populate_last_page(range, real)))
    return false;
  LoggedCall call(abi::Op::madvise);
  call.kind.reason = abi::Reason::dropped;
  call.kind.argument = static_cast<uint8_t>(hint);
  if (settings.logging()) log_for_mappings(Lock(), range, call);
  return true;
}

void doubt_readability(Range range) {
  if (policy_needs.hints && has_file_mappings(range))
    for_each_mapping(Lock(), range, [](Mapping& mapping) { mapping.is_surely_readable = false; });
}

}  // namespace readshim::shim
