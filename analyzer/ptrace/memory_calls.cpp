// Calls on mappings.
//
// One thread's mmap may return addresses that another's munmap has freed, and we may hear of it first. So a
// mapping leaves the table when a call that ends it goes in, and comes back if that fails.
#include <sys/mman.h>
#include <sys/syscall.h>

#include <algorithm>

#include "analyzer/base/machine.h"
#include "analyzer/ptrace/calls.h"

namespace readshim::outside {
namespace {

using abi::Op;
using Parts = std::vector<Mapping>;

Range pages_at(uint64_t address, uint64_t length) { return abi::pages_at(address, length, page_size()); }

auto counter(Process& process, const Syscall& call) {
  return [&](Range range) { process.mappings.count(call.thread, range); };
}

Parts take(Process& process, const Syscall& call, Range range) {
  process.rings.unmap(call.thread, range);
  return process.mappings.take(call.thread, range);
}

void put_back(Process& process, const Parts& parts) {
  for (const Mapping& part : parts) process.mappings.add(part);
}

void log_for_each(Process& process, const Parts& parts, abi::Call call, int64_t result) {
  for (const Mapping& part : parts) {
    call.file = part.file_id();
    call.offset = static_cast<int64_t>(part.offset);
    call.length = part.range.end - part.range.begin;
    process.log.add(call, std::min<int64_t>(result, 0));
  }
}

}  // namespace

AtReturn on_mmap(Process& process, const Syscall& call) {
  const uint64_t length = call.arguments[1];
  const int flags = call.integer(3);
  const Parts replaced =
      (flags & MAP_FIXED) != 0 ? take(process, call, pages_at(call.arguments[0], length)) : Parts();
  const Descriptor descriptor{call.thread, call.integer(4)};
  const auto inode =
      (flags & MAP_ANONYMOUS) != 0 || call.is_loaders ? std::nullopt : process.inode_of(descriptor);
  if (AtReturn for_ring = inode ? process.rings.map(call, *inode) : nullptr) return for_ring;
  const FileNames::Name file = inode ? process.names.of_data(descriptor, *inode) : nullptr;
  if (!file && replaced.empty()) return {};
  return [=, &process](int64_t result) {
    if (result < 0) put_back(process, replaced);
    if (!file) return;
    abi::Call mapped = call.as(Op::mmap, call.arguments[5], length);
    mapped.file = file->fact.id;
    mapped.detail = abi::mmap_detail(flags, call.integer(2));
    process.log.add(mapped, std::min<int64_t>(result, 0));
    if (result < 0) return;
    const Range range = pages_at(static_cast<uint64_t>(result), length);
    process.mappings.add({range, call.arguments[5], file, (flags & MAP_TYPE) == MAP_PRIVATE});
    if (abi::asks_to_populate(flags) || (flags & MAP_LOCKED) != 0 || process.future_is_locked)
      process.mappings.note_prefault(call.thread, range, call.start, 0);
  };
}

AtReturn on_munmap(Process& process, const Syscall& call) {
  const Parts parts = take(process, call, pages_at(call.arguments[0], call.arguments[1]));
  if (parts.empty()) return {};
  return [=, &process](int64_t result) {
    log_for_each(process, parts, call.as(Op::munmap), result);
    if (result < 0) put_back(process, parts);
  };
}

AtReturn on_mremap(Process& process, const Syscall& call) {
  const uint64_t length = call.arguments[1];
  const uint64_t new_length = call.arguments[2];
  const int flags = call.integer(3);
  const Range old = pages_at(call.arguments[0], std::max<uint64_t>(length, 1));
  const Parts parts = process.mappings.take(call.thread, old);
  const Parts replaced =
      (flags & MREMAP_FIXED) != 0 ? take(process, call, pages_at(call.arguments[4], new_length)) : Parts();
  if (parts.empty() && replaced.empty()) return {};
  return [=, &process](int64_t result) {
    abi::Call remapped = call.as(Op::mremap);
    remapped.detail = new_length;
    log_for_each(process, parts, remapped, result);
    log_for_each(process, replaced, remapped, result);
    if (result < 0 || length == 0 || (flags & MREMAP_DONTUNMAP) != 0) put_back(process, parts);
    if (result < 0) return put_back(process, replaced);
    const Range now = pages_at(static_cast<uint64_t>(result), new_length);
    for (const Mapping& part : parts) {
      const Mapping moved = abi::remapped(part, old, now);
      if (moved.range.begin < moved.range.end) process.mappings.add(moved);
    }
  };
}

AtReturn on_madvise(Process& process, const Syscall& call) {
  const Range range = pages_at(call.arguments[0], call.arguments[1]);
  const Parts parts = process.mappings.within(range);
  const int hint = call.integer(2);
  if (hint == MADV_DONTFORK || hint == MADV_DOFORK)
    process.rings.set_stays_in_parent(range, hint == MADV_DONTFORK);
  if (parts.empty()) return {};
  abi::is_hint_on_folios(hint) ? process.mappings.count_folios(call.thread, range)
                               : abi::count_before_hint(hint, range, page_size(), counter(process, call));
  return [=, &process](int64_t result) {
    abi::Call advised = call.as(Op::madvise);
    advised.kind.argument = static_cast<uint8_t>(hint);
    log_for_each(process, parts, advised, result);
    if (abi::is_prefault_hint(hint)) process.mappings.note_prefault(call.thread, range, call.start, result);
    if (abi::changes_inheritance(hint, result))
      process.mappings.set_stays_in_parent(call.thread, range, hint == MADV_DONTFORK);
  };
}

AtReturn on_split(Process& process, const Syscall& call) {
  const Range range = abi::pages_around(call.arguments[0], call.arguments[1], page_size());
  if (!process.mappings.within(range).empty())
    abi::count_before_split(range, page_size(), counter(process, call));
  return {};
}

AtReturn on_mlock(Process& process, const Syscall& call) {
  const Range range = abi::pages_around(call.arguments[0], call.arguments[1], page_size());
  if (process.mappings.within(range).empty()) return {};
  if (call.number == SYS_mlock2 && (call.integer(2) & MLOCK_ONFAULT) != 0) return on_split(process, call);
  process.mappings.count(call.thread, range);
  return [=, &process](int64_t result) {
    process.mappings.note_prefault(call.thread, range, call.start, result);
  };
}

AtReturn on_mlockall(Process& process, const Syscall& call) {
  const int flags = call.integer(0);
  const bool prefaults = abi::mlockall_prefaults(flags, MCL_CURRENT);
  if (prefaults) process.mappings.count(call.thread, kAllAddresses);
  return [=, &process](int64_t result) {
    if (prefaults) process.mappings.note_prefault(call.thread, kAllAddresses, call.start, result);
    if (result == 0) process.future_is_locked = abi::mlockall_prefaults(flags, MCL_FUTURE);
  };
}

// A truncation takes the pages past the new end out of every mapping, so they are counted first.
AtReturn on_ftruncate(Process& process, const Syscall& call) {
  const bool is_fallocate = call.number == SYS_fallocate;
  if (is_fallocate && (call.integer(1) & ~FALLOC_FL_KEEP_SIZE) == 0) return {};  // it only reserves room
  const auto inode = Descriptor{call.thread, call.integer(0)}.inode();
  if (!inode || (!is_fallocate && call.arguments[1] >= inode->size)) return {};
  for (const Mapping& part : process.mappings.within(kAllAddresses)) {
    if (part.is_of(inode->device, inode->number)) process.mappings.count(call.thread, part.range);
  }
  return {};
}

}  // namespace readshim::outside
