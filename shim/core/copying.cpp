#include "shim/core/copying.h"

#include <algorithm>
#include <cstring>
#include <optional>

#include "shim/abi/overlay.h"
#include "shim/base/clock.h"
#include "shim/base/settings.h"
#include "shim/core/copy_memory.h"
#include "shim/core/guard.h"
#include "shim/files/copies.h"
#include "shim/files/descriptors.h"
#include "shim/files/identify.h"
#include "shim/files/inode_notes.h"
#include "shim/files/mounts.h"
#include "shim/files/naming.h"
#include "shim/files/spare_memory.h"
#include "shim/strategies/strategy.h"
#include "shim/trace/facts.h"

namespace readshim::shim {
namespace {

using abi::Reason;

constexpr uint64_t kFirstSlice = 64 << 20;
constexpr uint64_t kLongestSlice = 1 << 30;

// What may still be copied without asking again how much memory there is.
READSHIM_PER_PROCESS(uint64_t, allowance);

// Nothing if the descriptor has become another file's.
std::optional<FileStamp> stamp_of(const Access& access) {
  struct statx now {};
  if (sys::call(SYS_statx, access.fd, "", AT_EMPTY_PATH, STATX_BASIC_STATS, &now) != 0 ||
      now.stx_ino != access.file.inode || !Descriptors::names(access.fd, access.file))
    return std::nullopt;
  return FileStamp{now.stx_ino, now.stx_size, abi::nanoseconds_of(now.stx_mtime),
                   abi::nanoseconds_of(now.stx_ctime)};
}

// With ample room, a copy may be kept after the program has unmapped it.
enum class Room : uint8_t { none, enough, ample };

// The kernel can drop the pages of a real mapping and not those of a copy, so the copies together take at
// most half of what would be spare without them.
Room room_for(uint64_t length) {
  const Lock lock;
  if (length <= allowance) {
    allowance -= length;
    return Room::ample;
  }
  const uint64_t spare = spare_memory();
  const uint64_t room = (spare - std::min(spare, bytes_in_copies())) / 2;
  if (length > room) return Room::none;
  allowance = std::min((room - length) / 4, kFirstSlice);
  return length <= room / 4 ? Room::ample : Room::enough;
}

// What lies past the end of the file stays the real mapping, and so raises SIGBUS or shows what is appended.
// If the program asked for any of that, the file's last page stays too, since that is where appending starts.
// A writable mapping is copied whole or not at all.
uint64_t length_to_copy(const MapRequest& request, uint64_t size) {
  const uint64_t in_file = size - std::min(size, static_cast<uint64_t>(request.offset));
  return request.length <= in_file || request.is_writable() ? round_up(request.length, sys::page_size())
                                                            : round_down(in_file, sys::page_size());
}

bool is_locked(Range range) {
  return sys::call(SYS_msync, range.begin, range.end - range.begin, MS_INVALIDATE) == -EBUSY;
}

// The device's queue runs dry between reads, so they should be long. But no signal can interrupt one, and
// other processes may be using up memory meanwhile.
uint64_t next_slice(uint64_t last, uint64_t took_ns, uint64_t spare) {
  const uint64_t in_a_second = last / std::max<uint64_t>(took_ns / 1'000'000, 1) * 1000;
  return round_up(std::clamp(std::min(in_a_second, spare / 8), kHugePage, kLongestSlice), kHugePage);
}

// Reads what no other copy has, and counts the rest in `reused`. `wanted` is `length`, less what lies past
// the end of the file.
Reason fill(const Access& access, const CopySource& source, char* memory, uint64_t length, uint64_t wanted,
            uint64_t offset, uint64_t& reused) {
  for (uint64_t done = 0, slice = kFirstSlice; done < wanted;) {
    const Reuse reuse = reuse_copies(source, offset + done, memory + done, length - done);
    reused += std::min(reuse.taken, wanted - done);
    done += reuse.taken;
    if (reuse.taken > 0) continue;
    const uint64_t start = nanoseconds(CLOCK_MONOTONIC);
    const uint64_t asked = std::min(slice, reuse.missing);
    const Served served = access.binding.read(access, memory + done, asked, offset + done);
    if (served.reason != Reason::none) return served.reason;
    done += served.bytes;
    if (done >= wanted) break;
    if (served.at_end) return Reason::truncated;
    const uint64_t took_ns = nanoseconds(CLOCK_MONOTONIC) - start;
    const uint64_t spare = spare_memory();
    if (wanted - done > spare / 2) return Reason::exceeds_memory;
    slice = next_slice(asked, took_ns, spare);
  }
  // The child of a signal handler that forked does not have this memory.
  const SignalsHeld held;
  if (sys::call(SYS_msync, memory, length, MS_ASYNC) != 0) return Reason::busy;
  // A direct read fills whole blocks, whatever they hold past the end of the file.
  std::memset(memory + wanted, 0, length - wanted);
  return Reason::none;
}

// A writable copy cannot be restored, so it must do for whatever the program may ask later. mremap would
// need any part of the file that comes after it. And it could neither show a write nor keep a lock alive.
bool can_do_without_restoring(const OpenFile& file, const MapRequest& request, uint64_t size) {
  return !request.is_shared() && !file.writable && !file.locked &&
         abi::ends_with_file(static_cast<uint64_t>(request.offset), request.length, size, sys::page_size());
}

}  // namespace

Reason refusal_to_copy(const Access& access, const MapRequest& request) {
  constexpr int kKnownFlags = MAP_TYPE | MAP_FIXED | MAP_FIXED_NOREPLACE | MAP_NORESERVE | MAP_POPULATE |
                              MAP_NONBLOCK | MAP_DENYWRITE;
  OpenFile& file = access.file;
  const abi::Rule& rule = access.binding.rule;
  if (file.kind != abi::FileKind::regular) return Reason::not_regular;
  const uint64_t size = refresh_size(file, request.fd);
  if (request.is_writable() && !can_do_without_restoring(file, request, size))
    return Reason::writable_mapping;
  if ((request.protection & PROT_EXEC) != 0) return Reason::executable_mapping;
  if ((request.flags & MAP_LOCKED) != 0) return Reason::memory_locked;
  if ((request.protection & ~PROT_WRITE) != PROT_READ || (request.flags & ~kKnownFlags) != 0)
    return Reason::unusual_request;
  if (size < rule.min_size) return Reason::too_small;
  if (!file.is_stable(rule)) return Reason::may_be_written;
  if (may_be_stored_to(file)) return Reason::file_written;
  // Another thread could store to addresses that it knows already, before the copy is in their place.
  if (request.is_writable() && (request.flags & MAP_FIXED) != 0 && !is_only_thread()) return Reason::busy;
  if (sys::is_memory_limited()) return Reason::address_limit;
  if (rule.via_direct) confirm_mount(file, request.fd);
  if (const Reason refusal = require_guard(rule); refusal != Reason::none) return refusal;
  return refusal_of_copies();
}

Reason copy_mapping(const Access& access, const MapRequest& request, Range range) {
  const OpenFile& file = access.file;
  const uint64_t start = ticks();
  InodeNotes& notes = notes_of(file);
  const uint32_t writes = notes.writes;
  const std::optional<FileStamp> stamp = stamp_of(access);
  if (!stamp) return Reason::busy;
  const auto offset = static_cast<uint64_t>(request.offset);
  const uint64_t length = length_to_copy(request, stamp->size);
  if (length == 0) return Reason::end_of_file;
  if (request.is_writable() && !can_do_without_restoring(file, request, stamp->size))
    return Reason::writable_mapping;
  range.end = range.begin + length;
  // Another library's mmap may have come back to us, by way of syscall().
  if (may_overlap_copy(range) && first_copy_in(Lock(), range).begin < range.end) return Reason::none;
  if (is_locked(range)) return Reason::memory_locked;
  Room room = room_for(length);
  if (room == Room::none && drop_kept_copy(Lock())) room = room_for(length);
  if (room == Room::none) return Reason::exceeds_memory;

  CopyMemory memory(range, request);
  if (const Reason reason = memory.allocate(); reason != Reason::none) return reason;
  CopySource source{.inode_key = file.inode_key,
                    .birth_ns = file.birth_ns,
                    .stamp = *stamp,
                    .stable = access.binding.rule.stable,
                    .reaches_file = request.is_shared() && file.writable,
                    .is_writable = request.is_writable(),
                    .writes = writes,
                    .to_offset = offset - range.begin};
  const uint64_t wanted = std::min(length, stamp->size - offset);
  uint64_t reused = 0;
  if (const Reason reason = fill(access, source, memory.to_fill(), length, wanted, offset, reused);
      reason != Reason::none)
    return reason;
  if (!memory.make_like_a_mapping()) return Reason::no_memory;
  source.file = self_contained_fact(access.entry, access.fd, file);
  if (memory.original() != nullptr)
    source.to_original = reinterpret_cast<uint64_t>(memory.original()) - range.begin;

  const Lock lock;
  if (const Reason refusal = refusal_to_keep_state(access.binding.rule); refusal != Reason::none)
    return refusal;
  OwnMapping reserve(length);
  if (!reserve.map(PROT_READ, request.flags & (MAP_TYPE | MAP_NORESERVE), access.fd, offset) ||
      !memory.share_with_children())
    return Reason::map_failed;
  drop_kept_copy_within(lock, source, {offset, offset + length});
  if (room == Room::ample && may_acquire(access)) source.keeper = &access.binding;
  // A writer counts its write and then reads this flag; we do the reverse, so one of us notices.
  notes.copied = true;
  if (notes.writes != writes || may_be_stored_to(file) || stamp_of(access) != stamp)
    return Reason::file_written;
  if (is_locked(range)) return Reason::memory_locked;
  if (const Reason reason =
          install_copy(lock, range, memory.copy(), reserve.get(), source, (request.flags & MAP_FIXED) != 0);
      reason != Reason::none)
    return reason;
  memory.hand_on();
  reserve.hand_on();
  const bool direct = access.binding.rule.via_direct || file.direct;
  const abi::CopyOutcome way = direct ? abi::CopyOutcome::direct : abi::CopyOutcome::buffered;
  writer.append_fact(
      abi::CopyFact{{}, file.id, wanted - reused, bytes_in_copies(), ticks() - start, way, Reason::none, {}});
  if (reused > 0)
    writer.append_fact(abi::CopyFact{{}, file.id, reused, 0, 0, abi::CopyOutcome::reused, Reason::none, {}});
  return Reason::none;
}

void log_refusal(const Access& access, const MapRequest& request, Reason reason) {
  const uint64_t size = access.file.size;
  const uint64_t in_file = size - std::min(size, static_cast<uint64_t>(request.offset));
  const uint64_t bytes = std::min<uint64_t>(request.length, in_file);
  writer.append_fact(abi::CopyFact{{}, access.file.id, bytes, 0, 0, abi::CopyOutcome::declined, reason, {}});
}

}  // namespace readshim::shim
