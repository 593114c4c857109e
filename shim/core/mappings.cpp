#include "shim/core/mappings.h"

#include "shim/abi/kernel.h"
#include "shim/base/pointers.h"
#include "shim/core/bindings.h"
#include "shim/core/copying.h"
#include "shim/core/guard.h"
#include "shim/core/logged_call.h"
#include "shim/core/no_prefetch.h"
#include "shim/core/tracking.h"
#include "shim/files/copies.h"
#include "shim/files/eviction.h"
#include "shim/files/inode_notes.h"
#include "shim/files/naming.h"
#include "shim/files/touch.h"
#include "shim/strategies/advice.h"
#include "shim/strategies/ahead_queue.h"
#include "shim/strategies/view.h"
#include "shim/trace/stacks.h"
#include "shim/trace/trace_file.h"

namespace readshim::shim {
namespace {

using abi::Advice;

READSHIM_PER_PROCESS(std::atomic<bool>, future_is_locked);
// Also with MCL_ONFAULT, under which it is MAP_POPULATE that brings a new mapping's pages in to be locked.
READSHIM_PER_PROCESS(std::atomic<bool>, future_may_be_locked);
// The kernel prefaults a locked mapping again when it grows, or when it is private and becomes writable.
READSHIM_PER_PROCESS(std::atomic<bool>, has_locked_memory);

void* address_of(long result) { return reinterpret_cast<void*>(result); }

// Returns whether there was any.
bool drop_views_and_read_ahead(abi::Reason reason) {
  const bool had_views = drop_all_views(reason);
  return AheadQueue::evict_all() || had_views;
}

// The program's own mappings come first: if there is no room for one, ours go.
long map_with_room(LoggedCall& call, size_t length, RealCall real) {
  const uint64_t before = version_of_copies();
  const long result = call.run(real);
  if (result != -1) drop_copies_older_than(before, pages_at(address_of(result), length));
  if (result != -1 || errno != ENOMEM) return result;
  const bool had_copies = has_copies(kAllAddresses);
  restore_mappings(kAllAddresses, abi::Reason::no_memory);
  if (!(policy_needs.bus_guard && drop_views_and_read_ahead(abi::Reason::none)) && !had_copies) return result;
  call.kind.reason = abi::Reason::none;
  return call.run(real);
}

// A count by eviction needs the file out of the page cache, so MAP_POPULATE would fetch it for nothing. That
// flag reports no errors, and can simply be left out, unless it makes private copies of the pages.
MapRequest without_vain_prefault(MapRequest request) {
  const bool makes_copies = !request.is_shared() && request.is_writable();
  if (settings.touch == abi::TouchMode::exact && abi::asks_to_populate(request.flags) && !makes_copies &&
      !settings.keep_cache && !can_count_exactly() && lacks_fault_watcher())
    request.flags &= ~MAP_POPULATE;
  return request;
}

void track(const Entry& entry, const MapRequest& request, OpenFile& file, Range range, bool made_private,
           bool copied, const LoggedCall& call) {
  if (request.is_shared() && file.writable) {
    notes_of(file).written_unseen = true;
    if (policy_needs.mappings && !copied) note_stores_to(file);
  }
  Mapping mapping{.range = range,
                  .offset = static_cast<uint64_t>(request.offset),
                  .inode_key = file.inode_key,
                  .birth_ns = file.birth_ns,
                  .prefetch = prefetch_rules_of(file),
                  .advice = advice_for(file),
                  .is_private = !request.is_shared(),
                  .made_private = made_private,
                  .hides_use = copied && settings.touch != abi::TouchMode::exact};
  mapping.is_surely_readable = mapping.prefetch.rule != nullptr && (request.protection & PROT_READ) != 0 &&
                               refusal_to_keep_state(*mapping.prefetch.rule) == abi::Reason::none;
  if (settings.standby) return;  // the controller follows mappings from outside
  if (!settings.logging() && mapping.advice == Advice::unset && mapping.prefetch.rule == nullptr) return;
  if (mapping.offset + request.length > file.size) refresh_size(file, request.fd);
  mapping.file = self_contained_fact(entry, request.fd, file);
  if (mapping.advice != Advice::unset) {
    advise_memory(reinterpret_cast<void*>(range.begin), request.length, mapping.advice);
    if (mapping.advice == Advice::willneed && mapping.offset < file.size) {
      warm_range(file, request.fd, mapping.offset, std::min(request.length, file.size - mapping.offset));
    }
    log_advice(entry, file.id, mapping.advice);
  }
  const bool locked = (request.flags & MAP_LOCKED) != 0 || future_is_locked;
  if (locked) has_locked_memory = true;
  const bool prefaulted = (abi::asks_to_populate(request.flags) && !copied) || locked;
  mapping.exact = stop_fault_around(range);
  if (settings.touch == abi::TouchMode::exact && !mapping.exact && !prefaulted) {
    mapping.evicted = !copied && lacks_fault_watcher() && evict_for_counting(file, request.fd, mapping);
    if (!mapping.evicted) note_gap(abi::kGapNoExactCount);
  }
  const Lock lock;
  add_mapping(lock, mapping);
  if (prefaulted) settle_prefault(lock, {range, call.start, 0, true});
}

// The kernel does not watch a shared mapping of a read-only descriptor. A private one that is never
// written shows the same bytes, later writes by others included.
bool should_make_private(const MapRequest& request, const OpenFile& file) {
  return (request.flags & MAP_TYPE) == MAP_SHARED && !file.writable &&
         (request.protection & PROT_WRITE) == 0 && can_count_exactly();
}

// Makes the real mapping, and replaces it with a copy if it can. The call gets the reason why not.
long map_and_copy(const Access& access, const MapRequest& request, int flags, LoggedCall& call,
                  FunctionRef<long(int flags)> real) {
  abi::Reason reason = refusal_to_copy(access, request);
  const bool may_copy = reason == abi::Reason::none;
  MapRequest given = request;
  given.flags = may_copy ? flags & ~MAP_POPULATE : flags;
  const long result = map_with_room(call, request.length, [&] { return real(given.flags); });
  if (result == -1) return result;
  const Range range = pages_at(address_of(result), request.length);
  if (may_copy) reason = copy_mapping(access, given, range);
  if (reason != abi::Reason::none) {
    log_refusal(access, request, reason);
    if (may_copy && abi::asks_to_populate(request.flags))
      sys::call(SYS_madvise, range.begin, range.end - range.begin,
                request.is_writable() ? abi::kMadvPopulateWrite : abi::kMadvPopulateRead);
  }
  call.kind.reason = reason;
  call.duration = ticks() - call.start;
  return result;
}

void log_for(const Entry& entry, const Mapping& part, LoggedCall call) {
  call.offset = static_cast<int64_t>(part.offset);
  call.length = part.range.end - part.range.begin;
  call.result = std::min<int64_t>(call.result, 0);
  if (part.file != nullptr) call.log(entry, part.file->id);
}

void log_for(const LeavingMappings& mappings, const LoggedCall& call) {
  const Entry entry;
  mappings.for_each([&](const Mapping& part) { log_for(entry, part, call); });
}

LeavingMappings count_and_take_out(Range range) {
  const Lock lock;
  return {lock, range, range.begin < range.end && count_pages(lock, range)};
}

// For a call that a copy cannot stand in for. If the real mapping cannot be put back, the process is at its
// limit of mappings, where each of these calls may fail.
long without_copies(Range range, abi::Reason reason, RealCall real) {
  return !has_copies(range) || restore_mappings(range, reason) ? real() : sys::to_libc(-ENOMEM);
}

void before_split(Range range) {
  if (has_file_mappings(range)) abi::count_before_split(range, sys::page_size(), count_pages_if_mapped);
}

}  // namespace

Range pages_at(const void* address, size_t length) {
  return abi::pages_at(reinterpret_cast<uint64_t>(address), length, sys::page_size());
}

bool has_file_mappings(Range range) {
  return active() && range.begin < range.end && may_overlap_mapping(range);
}

bool has_copies(Range range) { return active() && may_overlap_copy(range); }

void log_for_mappings(const Lock& lock, Range range, const LoggedCall& call) {
  const Entry entry;
  for_each_mapping(lock, range,
                   [&](const Mapping& mapping) { log_for(entry, abi::clipped(mapping, range), call); });
}

long handle_mmap(const MapRequest& request, FunctionRef<long(int flags)> real) {
  if (!active()) return real(request.flags);
  if (arch::kCanScanCode && (request.protection & PROT_EXEC) != 0) before_new_code();
  const Range replaced =
      (request.flags & MAP_FIXED) != 0 ? pages_at(request.address, request.length) : Range{};
  if (!restore_mappings(replaced, abi::Reason::none, is_only_thread())) return sys::to_libc(-ENOMEM);
  const bool counted = has_file_mappings(replaced) && count_pages(Lock(), replaced);
  const bool anonymous = (request.flags & MAP_ANONYMOUS) != 0;
  LoggedCall call(abi::Op::mmap, static_cast<uint64_t>(request.offset), request.length);
  call.detail = abi::mmap_detail(request.flags, request.protection);
  const auto forget_what_was_there = [&](long result) {
    const Range range = result != -1 ? pages_at(address_of(result), request.length) : Range{};
    if (has_file_mappings(range)) remove_mappings(Lock(), range, counted);
    return range;
  };
  if (anonymous) {
    const long result = map_with_room(call, request.length, [&] { return real(request.flags); });
    if (result == -1 && errno == ENOMEM) call.log(Entry(), 0);
    forget_what_was_there(result);
    return result;
  }

  const Entry entry;
  OpenFile* file = find_file(entry, request.fd);
  if (file != nullptr && file->kind == abi::FileKind::directory) file = nullptr;
  if (file != nullptr && settings.stacks) call.stack = capture_stack(entry);
  const bool is_data = file != nullptr && file->kind == abi::FileKind::regular;
  MapRequest given = is_data ? without_vain_prefault(request) : request;
  const bool drops = is_data && !future_may_be_locked && drops_populate(*file, request);
  if (drops) given.flags &= ~MAP_POPULATE;
  const bool made_private = file != nullptr && should_make_private(given, *file);
  const int flags = made_private ? (given.flags & ~MAP_TYPE) | MAP_PRIVATE : given.flags;
  Binding* binding = file != nullptr ? &file->current_binding() : nullptr;
  const bool prereads = binding != nullptr && binding->needs.mappings;
  const long result = prereads ? map_and_copy({entry, *file, *binding, request.fd}, given, flags, call, real)
                               : map_with_room(call, request.length, [&] { return real(flags); });
  const Range range = forget_what_was_there(result);
  if (file == nullptr) return result;
  call.result = std::min<int64_t>(call.result, 0);
  const bool copied = prereads && call.kind.reason == abi::Reason::none;
  if (drops && !copied && result != -1) call.kind.reason = abi::Reason::dropped;
  if (!settings.standby) call.log(entry, *file);
  if (result != -1) track(entry, given, *file, range, made_private, copied, call);
  return result;
}

long handle_munmap(void* address, size_t length, RealCall real) {
  const Range range = pages_at(address, length);
  if (has_copies(range) && !restore_mappings(range, abi::Reason::none, true)) return sys::to_libc(-ENOMEM);
  if (!has_file_mappings(range)) return real();
  const LeavingMappings leaving = count_and_take_out(range);
  LoggedCall call(abi::Op::munmap);
  const long result = call.run(real);
  log_for(leaving, call);
  if (result != 0) leaving.put_back(Lock());
  return result;
}

long handle_mremap(void* address, size_t length, size_t new_length, int flags, void* target, RealCall real) {
  const Range old = pages_at(address, std::max<size_t>(length, 1));
  const Range replaced = (flags & MREMAP_FIXED) != 0 ? pages_at(target, new_length) : Range{};
  if (active() && !(restore_mappings(old, abi::Reason::mapping_changed) &&
                    restore_mappings(replaced, abi::Reason::mapping_changed)))
    return sys::to_libc(-ENOMEM);
  if (!has_file_mappings(old) && !has_file_mappings(replaced)) return real();
  const LeavingMappings leaving = count_and_take_out(old);
  const LeavingMappings covered = count_and_take_out(replaced);
  LoggedCall call(abi::Op::mremap);
  call.detail = new_length;
  const long result = call.run(real);
  log_for(leaving, call);
  log_for(covered, call);
  const Lock lock;
  if (result == -1 || length == 0 || (flags & MREMAP_DONTUNMAP) != 0) leaving.put_back(lock);
  if (result == -1) {
    covered.put_back(lock);
    return result;
  }
  const Range range = pages_at(address_of(result), new_length);
  remove_mappings(lock, range, false);
  leaving.for_each([&](const Mapping& part) {
    Mapping moved = abi::remapped(part, old, range);
    if (moved.range.begin == moved.range.end) return;
    moved.exact = moved.exact && stop_fault_around(moved.range);  // a move ends the registration
    add_mapping(lock, moved);
  });
  // The kernel prefaults what a locked mapping has grown by. After a move nothing stops fault-around then, so
  // the old part may get pages too.
  const Range added{range.begin == old.begin ? old.end : range.begin, range.end};
  if (has_locked_memory && new_length > length && settings.touch != abi::TouchMode::off)
    settle_prefault(lock, {added, call.start, 0, true});
  return result;
}

long handle_mprotect(void* address, size_t length, int protection, RealCall real) {
  const Range range = pages_at(address, length);
  if (arch::kCanScanCode && (protection & PROT_EXEC) != 0) before_new_code();
  before_split(range);
  if ((protection & PROT_READ) == 0) doubt_readability(range);
  if (policy_needs.mappings && has_copies(range)) {
    const bool is_ready = (protection & ~PROT_READ) == 0
                              ? repeat_on_reserves(range, SYS_mprotect, protection)
                              : restore_read_only_mappings(range, abi::Reason::mapping_changed);
    if (!is_ready) return sys::to_libc(-ENOMEM);
  }
  if (settings.touch != abi::TouchMode::exact || (protection & PROT_WRITE) == 0) return real();
  bool refused = false;
  bool may_copy = false;
  if (has_file_mappings(range)) {
    for_each_mapping(Lock(), range, [&](const Mapping& mapping) {
      refused = refused || mapping.made_private;
      may_copy = may_copy || (mapping.is_private && has_locked_memory);
    });
  }
  return refused ? sys::to_libc(-EACCES) : may_copy ? handle_prefault(range, real) : real();
}

long handle_pkey_mprotect(void* address, size_t length, int protection, int key, RealCall real) {
  if (key > 0) has_protection_keys = true;
  doubt_readability(pages_at(address, length));
  return without_copies(pages_at(address, length), abi::Reason::mapping_changed,
                        [&] { return handle_mprotect(address, length, protection, real); });
}

long handle_msync(void* address, size_t length, int flags, RealCall real) {
  const Range range = pages_at(address, length);
  const bool is_ready =
      (flags & MS_SYNC) == 0 || !has_copies(range) || restore_mappings_that_reach_files(range);
  return is_ready ? real() : sys::to_libc(-ENOMEM);
}

long handle_prefault(Range range, RealCall real) {
  if (!has_file_mappings(range)) return real();
  const PrefaultScope scope;
  count_pages(Lock(), range);
  const uint64_t start = ticks();
  const long result = real();
  const Prefault made{range, start, sys::from_libc(result)};
  settle_prefault(Lock(), made);
  return result;
}

long handle_split(const void* address, size_t length, RealCall real) {
  before_split(abi::pages_around(reinterpret_cast<uint64_t>(address), length, sys::page_size()));
  return real();
}

long handle_other_change(Range range, RealCall real) {
  // All addresses stand for a range that we do not know.
  range.end == kAllAddresses.end ? count_pages_if_mapped(range) : before_split(range);
  doubt_readability(range);
  return without_copies(range, abi::Reason::mapping_changed, real);
}

long handle_mlockall(int flags, RealCall real) {
  if (!active()) return real();
  drop_views_and_read_ahead(
      abi::Reason::memory_locked);  // they would be locked too, against the program's limit
  restore_mappings(kAllAddresses, abi::Reason::memory_locked);
  if ((flags & MCL_FUTURE) != 0) future_may_be_locked = true;
  const long result =
      abi::mlockall_prefaults(flags, MCL_CURRENT) ? handle_prefault(kAllAddresses, real) : real();
  if (result == 0) future_is_locked = abi::mlockall_prefaults(flags, MCL_FUTURE);
  has_locked_memory = true;
  return result;
}

long handle_munlockall(RealCall real) {
  if (active()) future_is_locked = future_may_be_locked = false;
  return real();
}

long handle_mlock(const void* address, size_t length, unsigned flags, RealCall real) {
  const Range range = abi::pages_around(reinterpret_cast<uint64_t>(address), length, sys::page_size());
  if (has_file_mappings(range)) has_locked_memory = true;
  if ((flags & MLOCK_ONFAULT) != 0) before_split(range);
  if (has_copies(range) && !restore_read_only_mappings(range, abi::Reason::memory_locked))
    return sys::to_libc(-ENOMEM);
  return (flags & MLOCK_ONFAULT) != 0 ? real() : handle_prefault(range, real);
}

void before_limit_is_set(int resource, const rlimit* limit) {
  if ((resource != RLIMIT_AS && resource != RLIMIT_DATA) || !active() ||
      !(policy_needs.bus_guard || policy_needs.mappings) || !Pointers().can_read(limit) ||
      limit->rlim_cur == RLIM_INFINITY)
    return;
  if (policy_needs.bus_guard) drop_views_and_read_ahead(abi::Reason::address_limit);
  restore_mappings(kAllAddresses, abi::Reason::address_limit);
}

}  // namespace readshim::shim
