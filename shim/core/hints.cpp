#include "shim/core/hints.h"

#include "shim/core/bindings.h"
#include "shim/core/copy_hints.h"
#include "shim/core/logged_call.h"
#include "shim/core/mappings.h"
#include "shim/core/no_prefetch.h"
#include "shim/core/tracking.h"
#include "shim/files/eviction.h"
#include "shim/files/touch.h"
#include "shim/strategies/advice.h"

namespace readshim::shim {
namespace {

using abi::Advice;

// The hint to give for a range that lies within one mapping, and so can be replaced outright.
int replacement(Range range, int hint) {
  for_each_mapping(Lock(), range, [&](const Mapping& mapping) {
    const bool covers = mapping.range.begin <= range.begin && range.end <= mapping.range.end;
    if (covers && mapping.advice != Advice::unset && is_pattern_hint(hint))
      hint = pattern_hint(mapping.advice);
    if (covers && mapping.evicted && (is_pattern_hint(hint) || hint == MADV_WILLNEED)) hint = MADV_RANDOM;
  });
  return hint;
}

// Puts back what the program's hint has undone in one mapping, and logs the hint.
void follow_up(const Lock& lock, Mapping& mapping, Range range, int hint, LoggedCall call) {
  const Range part = abi::clipped(mapping, range).range;
  if (is_pattern_hint(hint) && mapping.advice != Advice::unset) {
    sys::call(SYS_madvise, part.begin, part.end - part.begin, pattern_hint(mapping.advice));
    call.kind.reason = abi::Reason::overridden;
  }
  if (hint == MADV_HUGEPAGE && mapping.exact)
    sys::call(SYS_madvise, part.begin, part.end - part.begin, MADV_NOHUGEPAGE);
  if (mapping.evicted) stop_read_ahead(part);
  if (hint == abi::kMadvGuardInstall) {  // a guard page passes for one in use
    mapping.exact = mapping.evicted = false;
    mapping.change_flags(abi::MappingFact::kExact | abi::MappingFact::kEvicted, 0);
  }
  log_for_mappings(lock, part, call);
}

// The range may be only a part of a mapping, which then becomes a mapping of its own.
void set_stays_in_parent(const Lock& lock, Range range, bool stays) {
  bool changes = false;
  for_each_mapping(lock, range,
                   [&](const Mapping& mapping) { changes = changes || mapping.stays_in_parent != stays; });
  if (!changes) return;
  LeavingMappings(lock, range, count_pages(lock, range)).for_each([&](Mapping part) {
    part.stays_in_parent = stays;
    add_mapping(lock, part);
  });
}

// Gives the hint for the call's range, as the policy has it, and logs that.
long hint_on_descriptor(int fd, LoggedCall& call, int hint, RealHint real) {
  int64_t offset = call.offset;
  auto length = static_cast<int64_t>(call.length);
  if (!active()) return real(offset, length, hint);
  const Entry entry;
  const OpenFile* file = find_file(entry, fd);
  if (file == nullptr) return real(offset, length, hint);
  if (const Advice advice = advice_for(*file); advice != Advice::unset && is_pattern_hint(hint)) {
    call.kind.reason = abi::Reason::overridden;
    hint = pattern_hint(advice);
  } else if (hint == POSIX_FADV_WILLNEED && drops_prefetch(*file, offset, length)) {
    call.kind.reason = abi::Reason::dropped;
    offset = kPastEveryFile;
    length = 1;
  }
  const long result = call.run([&] { return real(offset, length, hint); });
  call.log(entry, *file);
  return result;
}

}  // namespace

long handle_madvise(void* address, size_t length, int hint, RealMemoryHint real_on) {
  const Range range = pages_at(address, length);
  const auto real = [&](int given) {
    return active() && policy_needs.mappings && range.begin < range.end ? advise_copies(range, given, real_on)
                                                                        : real_on(address, length, given);
  };
  if (!has_file_mappings(range)) return real(hint);
  if (drop_hint(range, hint, real_on)) return 0;
  if (hint == abi::kMadvGuardInstall) doubt_readability(range);
  const PrefaultScope scope(abi::is_prefault_hint(hint));
  abi::is_hint_on_folios(hint) ? count_folios(range)
                               : abi::count_before_hint(hint, range, sys::page_size(), count_pages_if_mapped);
  const int given =
      settings.uses_advice || settings.touch == abi::TouchMode::exact ? replacement(range, hint) : hint;
  LoggedCall call(abi::Op::madvise);
  call.kind.argument = static_cast<uint8_t>(hint);
  const long result = call.run([&] { return real(given); });
  const long outcome = sys::from_libc(result);
  const Lock lock;
  if (abi::is_prefault_hint(hint)) settle_prefault(lock, {range, call.start, outcome});
  for_each_mapping(lock, range, [&](Mapping& mapping) { follow_up(lock, mapping, range, hint, call); });
  if (abi::changes_inheritance(hint, outcome)) set_stays_in_parent(lock, range, hint == MADV_DONTFORK);
  return result;
}

long handle_fadvise(int fd, int64_t offset, int64_t length, int hint, RealHint real) {
  LoggedCall call(abi::Op::fadvise, static_cast<uint64_t>(offset), static_cast<uint64_t>(length));
  call.kind.argument = static_cast<uint8_t>(hint);
  return hint_on_descriptor(fd, call, hint, real);
}

long handle_readahead(int fd, int64_t offset, size_t length, RealHint real) {
  LoggedCall call(abi::Op::readahead, static_cast<uint64_t>(offset), length);
  return hint_on_descriptor(fd, call, POSIX_FADV_WILLNEED, real);
}

}  // namespace readshim::shim
