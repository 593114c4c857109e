#include "shim/files/copies.h"

#include <algorithm>
#include <cstring>
#include <span>
#include <utility>

#include "shim/abi/kernel.h"
#include "shim/base/sys.h"
#include "shim/files/inode_notes.h"
#include "shim/files/naming.h"
#include "shim/files/touch.h"
#include "shim/files/vouching.h"
#include "shim/trace/facts.h"

namespace readshim::shim {
namespace {

using abi::Reason;

// Its reserve is never more than one of the kernel's mappings, since mremap moves only one at a time.
struct Copy {
  std::atomic<uint64_t> begin{0};
  std::atomic<uint64_t> end{0};  // 0: the slot is free
  uint64_t to_reserve = 0;       // added to an address; 0 for a kept copy, which has none
  CopySource source;
  abi::VouchedFact* vouched = nullptr;
  uint64_t made = 0;  // at this version
  bool stays_in_parent = false;
  bool was_unreadable = false;  // or is about to be, by mprotect

  bool is_kept() const { return to_reserve == 0; }
  bool is_restorable() const { return !is_kept() && !source.is_writable; }
  uint64_t offset() const { return begin + source.to_offset; }
  // Where the file's bytes are, free of the program's stores.
  uint64_t original() const { return begin + source.to_original; }
  uint64_t length() const { return end - begin; }
  uint64_t reserve() const { return begin + to_reserve; }
  bool lies_in(Range range) const { return range.begin <= begin && end <= range.end; }
  bool overlaps(Range range) const {
    return begin.load(kRelaxed) < range.end && range.begin < end.load(kRelaxed);
  }
};

constexpr uint64_t kHugePage = 2 << 20;
// Each takes up to three of the mappings that the kernel allows the process.
constexpr size_t kMostCopies = 4096;

READSHIM_INHERITED std::atomic<Copy*> slots{nullptr};
READSHIM_INHERITED std::atomic<size_t> slots_used{0};
READSHIM_INHERITED std::atomic<uint64_t> version{0};  // odd during a change
READSHIM_INHERITED std::atomic<uint64_t> held_bytes{0};
READSHIM_INHERITED std::atomic<Reason> barred{Reason::none};

class Change {
 public:
  explicit Change(const Lock& /*lock*/) { ++version; }
  ~Change() { ++version; }
  Change(const Change&) = delete;
  Change& operator=(const Change&) = delete;
};

std::span<Copy> all_slots() {
  const size_t used = slots_used;
  return {slots.load(), used};
}

template <class Visit>
void for_each_copy(Range range, Visit visit) {
  for (Copy& copy : all_slots()) {
    if (copy.overlaps(range)) visit(copy);
  }
}

// Null when the table is full.
Copy* add(Range range, uint64_t to_reserve, const CopySource& source, bool stays_in_parent) {
  if (slots == nullptr) slots = reinterpret_cast<Copy*>(sys::allocate(kMostCopies * sizeof(Copy)));
  size_t index = 0;
  while (index < slots_used && slots[index].end != 0) ++index;
  if (slots == nullptr || index == kMostCopies) return nullptr;
  Copy& copy = slots[index];
  copy.to_reserve = to_reserve;
  copy.source = source;
  copy.vouched = nullptr;
  copy.made = version;
  copy.stays_in_parent = stays_in_parent;
  copy.was_unreadable = false;
  copy.begin = range.begin;
  copy.end = range.end;
  if (index == slots_used) ++slots_used;
  return &copy;
}

void forget(Copy& copy) {
  held_bytes -= copy.length();
  copy.end = 0;
  while (slots_used > 0 && slots[slots_used - 1].end == 0) --slots_used;
}

// Unmaps the copy's original, or a kept copy itself, and forgets the copy.
void discard(Copy& copy) {
  if (copy.is_kept() || copy.source.to_original != 0) sys::call(SYS_munmap, copy.original(), copy.length());
  forget(copy);
}

void vouch(Copy& copy) {
  const CopySource& source = copy.source;
  copy.vouched = source.file != nullptr
                     ? writer.append_fact(abi::VouchedFact{
                           {}, source.file->id, source.stamp.size, source.stamp.modified_ns, 1, 0})
                     : nullptr;
}

// Splits the copy that spans `address` in two. If the table is full, it stays whole.
void split_at(uint64_t address) {
  for_each_copy({address, address}, [&](Copy& copy) {
    Copy* upper = add({address, copy.end}, copy.to_reserve, copy.source, copy.stays_in_parent);
    if (upper == nullptr) return;
    copy.end = address;
    upper->made = copy.made;
    upper->was_unreadable = copy.was_unreadable;
    upper->vouched = copy.vouched;
    if (copy.vouched != nullptr) rely_once_more(*copy.vouched);
  });
}

void split_around(const Change& /*change*/, Range range) {
  split_at(range.begin);
  split_at(range.end);
}

bool move_mapping(uint64_t from, uint64_t to, uint64_t length, int flags = 0) {
  return sys::call(SYS_mremap, from, length, length, MREMAP_MAYMOVE | MREMAP_FIXED | flags, to) >= 0;
}

// The kernel refuses to move a mapping within a few of the process's limit, so some are kept to give up then.
constexpr uint64_t kBallastPages = 16;
READSHIM_INHERITED char* ballast = nullptr;

void take_on_ballast() {
  const uint64_t page = sys::page_size();
  if (ballast != nullptr) return;
  ballast = sys::allocate(kBallastPages * page);
  for (uint64_t i = 1; ballast != nullptr && i < kBallastPages; i += 2)
    sys::call(SYS_mprotect, ballast + i * page, page, PROT_NONE);
}

bool move_reserve_back(const Copy& copy) {
  if (move_mapping(copy.reserve(), copy.begin, copy.length())) return true;
  if (ballast == nullptr) return false;
  sys::unmap(std::exchange(ballast, nullptr), kBallastPages * sys::page_size());
  return move_mapping(copy.reserve(), copy.begin, copy.length());
}

bool is_mapped(uint64_t address, uint64_t length) {
  return sys::call(SYS_msync, address, length, MS_ASYNC) == 0;
}

void check_file(const Lock& lock, Copy& copy) {
  if (abi::VouchedFact* fact = std::exchange(copy.vouched, nullptr))
    check_by_name(lock, *fact, *copy.source.file, copy.source.stamp.inode);
}

uint64_t identity_of(uint64_t inode_key, uint64_t birth_ns) { return (inode_key ^ birth_ns) | 1; }

void mark_stored_to(uint64_t inode_key, uint64_t birth_ns) {
  std::atomic<uint64_t>& noted = notes_of(inode_key).stored_to;
  const uint64_t identity = identity_of(inode_key, birth_ns);
  if (uint64_t before = 0; !noted.compare_exchange_strong(before, identity) && before != identity)
    noted = InodeNotes::kSeveral;
}

// Takes the bytes of a copy that is about to be unmapped, in place of those that were kept before, unless
// those are more of the same file. Its addresses stay mapped meanwhile, or the kernel could give them to
// another thread.
void keep(const Lock& lock, Copy& copy) {
  const auto has_more = [&](const Copy& kept) {
    return kept.end != 0 && kept.is_kept() && kept.source.has_bytes_of(copy.source) &&
           kept.length() > copy.length();
  };
  if (copy.source.keeper == nullptr || copy.was_unreadable || std::ranges::any_of(all_slots(), has_more))
    return;
  drop_kept_copy(lock);
  const uint64_t length = copy.length();
  uint64_t begin = copy.original();
  if (std::exchange(copy.source.to_original, 0) == 0) {
    char* place = sys::map_apart(length, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, copy.begin % kHugePage);
    if (place == nullptr) return;
    begin = reinterpret_cast<uint64_t>(place);
    if (!move_mapping(copy.begin, begin, length, MREMAP_DONTUNMAP)) return sys::unmap(place, length);
  }
  CopySource source = copy.source;
  source.file = nullptr;
  source.reaches_file = false;
  source.to_offset = copy.offset() - begin;
  if (add({begin, begin + length}, 0, source, false) != nullptr) {
    held_bytes += length;
  } else {
    sys::call(SYS_munmap, begin, length);
  }
}

bool restore(const Lock& lock, Copy& copy, Reason reason) {
  const Range range{copy.begin, copy.end};
  if (copy.is_restorable()) count_pages(lock, range);
  if (!copy.is_restorable() || !move_reserve_back(copy)) {
    if (copy.is_restorable() && reason != Reason::none) return false;
    if (!copy.is_kept()) sys::call(SYS_munmap, copy.reserve(), copy.length());
  } else if (reason != Reason::none) {
    // Once it is out of the table, we would not see it being made writable.
    if (copy.source.reaches_file) mark_stored_to(copy.source.inode_key, copy.source.birth_ns);
    for_each_mapping(lock, range, [&](const Mapping& mapping) {
      if (mapping.exact) stop_fault_around(abi::clipped(mapping, range).range);
    });
    if (copy.source.file != nullptr)
      writer.append_fact(abi::CopyFact{
          {}, copy.source.file->id, copy.length(), 0, 0, abi::CopyOutcome::restored, reason, {}});
  }
  // The process's own change is shown in time, so it is worth an error only if it breaks the user's word.
  if (reason == Reason::file_written && copy.vouched != nullptr)
    end_reliance(*std::exchange(copy.vouched, nullptr), copy.source.stable);
  // A writable copy stays in use, so the last look at its file is left to the launcher.
  if (!copy.source.is_writable || reason == Reason::none) check_file(lock, copy);
  discard(copy);
  return true;
}

void restore_file(const Lock& lock, uint64_t inode_key, Reason reason) {
  std::atomic<bool>& copied = notes_of(inode_key).copied;
  bool any_left = false;
  for_each_copy(kAllAddresses, [&](Copy& copy) {
    if (copy.source.inode_key == inode_key && restore(lock, copy, reason)) return;
    any_left = any_left || &notes_of(copy.source.inode_key).copied == &copied;
  });
  copied = any_left;
}

// A signal handler may have interrupted a hint, or jumped out of it, so the wait is bounded.
bool wait_for_hints() {
  constexpr timespec kPause{0, 100'000};
  for (int pauses = 0; pauses < 100 && hints_under_way > 0; ++pauses) sys::call(SYS_nanosleep, &kPause);
  return hints_under_way <= 0;
}

// In a child that fork made while another thread was changing the table. A copy may be listed along with the
// part that was being split off it, or may have been restored already.
void restore_after_interruption() {
  for_each_copy(kAllAddresses, [](Copy& copy) {
    for_each_copy({copy.begin, copy.end}, [&](const Copy& other) {
      if (other.begin > copy.begin) copy.end = other.begin.load();
    });
  });
  for_each_copy(kAllAddresses, [](Copy& copy) {
    if (copy.is_restorable() && is_mapped(copy.reserve(), copy.length()) &&
        is_mapped(copy.begin, copy.length()))
      move_mapping(copy.reserve(), copy.begin, copy.length());
    copy.end = 0;
  });
  slots_used = 0;
  held_bytes = 0;
  version = 0;
}

}  // namespace

Reason install_copy(const Lock& lock, Range range, char* memory, char* reserve, const CopySource& source,
                    bool is_fixed) {
  if (barred != Reason::none) return barred;
  take_on_ballast();
  const Change change(lock);
  const uint64_t length = range.end - range.begin;
  Copy* copy = add(range, reinterpret_cast<uint64_t>(reserve) - range.begin, source, false);
  if (copy == nullptr) return Reason::mapping_limit;
  held_bytes += length;
  const bool is_safe = !is_fixed || wait_for_hints();
  if (!is_safe || !move_mapping(reinterpret_cast<uint64_t>(memory), range.begin, length)) {
    forget(*copy);
    return is_safe ? Reason::map_failed : Reason::busy;
  }
  vouch(*copy);
  return Reason::none;
}

Reason refusal_of_copies() {
  if (barred != Reason::none) return barred;
  const bool is_full = slots_used == kMostCopies &&
                       std::ranges::none_of(all_slots(), [](const Copy& copy) { return copy.end == 0; });
  return is_full ? Reason::mapping_limit : Reason::none;
}

uint64_t bytes_in_copies() { return held_bytes; }

// The Lock keeps the copy in place, and is held for only a few milliseconds at a time.
Reuse reuse_copies(const CopySource& wanted, uint64_t offset, char* memory, uint64_t length) {
  constexpr uint64_t kMostAtOnce = 4 * kHugePage;
  if (slots_used == 0) return {.missing = length};
  const Lock lock;
  uint64_t missing = length;
  for (const Copy& copy : all_slots()) {
    if (copy.end == 0 || copy.was_unreadable || !copy.source.has_bytes_of(wanted)) continue;
    if (copy.offset() > offset) missing = std::min(missing, copy.offset() - offset);
    const uint64_t skipped = offset - copy.offset();
    if (skipped >= copy.length()) continue;
    const uint64_t taken = std::min({length, copy.length() - skipped, kMostAtOnce});
    const auto* from = reinterpret_cast<const char*>(copy.original() + skipped);
    if (!is_mapped(copy.original() + skipped, taken) || !sys::is_readable(from)) continue;
    // The child of a signal handler that forked lacks `memory`, and a file in memory may find no room.
    const long populated = sys::call(SYS_madvise, memory, taken, abi::kMadvPopulateWrite);
    if ((populated != 0 && populated != -EINVAL) || !is_mapped(reinterpret_cast<uint64_t>(memory), taken))
      break;
    std::memcpy(memory, from, taken);
    // Its pages would count twice in the process's resident memory.
    if (copy.source.to_original != 0) sys::call(SYS_madvise, from, taken, MADV_DONTNEED);
    return {.taken = taken};
  }
  return {.missing = missing};
}

bool drop_kept_copy(const Lock& /*lock*/) {
  const uint64_t before = held_bytes;
  for_each_copy(kAllAddresses, [](Copy& copy) {
    if (copy.is_kept()) discard(copy);
  });
  return held_bytes < before;
}

void drop_kept_copy_within(const Lock& /*lock*/, const CopySource& source, abi::Extent of_file) {
  for_each_copy(kAllAddresses, [&](Copy& copy) {
    if (copy.is_kept() && copy.source.has_bytes_of(source) && of_file.begin <= copy.offset() &&
        copy.offset() + copy.length() <= of_file.end)
      discard(copy);
  });
}

void disown_copies(const Lock& /*lock*/, const Binding& binding) {
  for_each_copy(kAllAddresses, [&](Copy& copy) {
    if (copy.source.keeper != &binding) return;
    copy.source.keeper = nullptr;
    if (copy.is_kept()) discard(copy);
  });
}

bool may_overlap_copy(Range range) {
  if (slots_used == 0 || range.begin >= range.end) return false;
  const uint64_t before = version;
  const bool overlaps =
      std::ranges::any_of(all_slots(), [&](const Copy& copy) { return copy.overlaps(range); });
  std::atomic_thread_fence(kAcquire);
  return overlaps || before % 2 == 1 || version != before;
}

Range first_copy_in(const Lock& /*lock*/, Range range, bool only_read_only) {
  Range first{range.end, range.end};
  for_each_copy(range, [&](const Copy& copy) {
    const Range part{std::max(copy.begin.load(), range.begin), std::min(copy.end.load(), range.end)};
    if (part.begin < first.begin && !(only_read_only && copy.source.is_writable)) first = part;
  });
  return first;
}

uint64_t version_of_copies() { return version; }

void drop_copies_older_than(uint64_t then, Range range) {
  if (!may_overlap_copy(range)) return;
  const Lock lock;
  const Change change(lock);
  split_around(change, range);
  for_each_copy(range, [&](Copy& copy) {
    if (copy.made > then) return;
    if (copy.is_kept()) return forget(copy);
    sys::call(SYS_munmap, copy.reserve(), copy.length());
    check_file(lock, copy);
    discard(copy);
  });
}

bool restore_mappings(Range range, Reason reason, bool may_keep) {
  if (!may_overlap_copy(range)) return true;
  const Lock lock;
  bool restored = true;
  const Change change(lock);
  split_around(change, range);
  for_each_copy(range, [&](Copy& copy) {
    const Reason why = copy.lies_in(range) || reason != Reason::none ? reason : Reason::mapping_limit;
    if (may_keep && why == Reason::none && !copy.is_kept()) keep(lock, copy);
    restored = restore(lock, copy, why) && restored;
    if (why != Reason::none && copy.source.reaches_file) restore_file(lock, copy.source.inode_key, why);
  });
  return restored;
}

bool restore_read_only_mappings(Range range, Reason reason) {
  if (!may_overlap_copy(range)) return true;
  const Lock lock;
  for (Range part = first_copy_in(lock, range, true); part.begin < part.end;
       part = first_copy_in(lock, {part.end, range.end}, true)) {
    if (!restore_mappings(part, reason)) return false;
  }
  return true;
}

void restore_mappings_for_good(Reason reason) {
  const Lock lock;
  barred = reason;
  restore_mappings(kAllAddresses, reason);
}

void restore_mappings_of(uint64_t inode_key, Reason reason) {
  if (!notes_of(inode_key).copied) return;
  const Lock lock;
  const Change change(lock);
  restore_file(lock, inode_key, reason);
}

void note_stores_to(const OpenFile& file) {
  mark_stored_to(file.inode_key, file.birth_ns);
  restore_mappings_of(file.inode_key, Reason::writable_mapping);
}

bool may_be_stored_to(const OpenFile& file) {
  const uint64_t noted = notes_of(file).stored_to;
  return noted == InodeNotes::kSeveral || noted == identity_of(file.inode_key, file.birth_ns);
}

bool restore_mappings_that_reach_files(Range range) {
  if (!may_overlap_copy(range)) return true;
  const Lock lock;
  bool restored = true;
  for_each_copy(range, [&](const Copy& copy) {
    if (copy.source.reaches_file)
      restored = restore_mappings({copy.begin, copy.end}, Reason::mapping_changed) && restored;
  });
  return restored;
}

bool repeat_on_reserves(Range range, long system_call, int argument) {
  const Lock lock;
  // The kernel stops at a hole, and we could not tell which copies it had reached.
  bool repeated = is_mapped(range.begin, range.end - range.begin);
  if (repeated) {
    const Change change(lock);
    split_around(change, range);
    for_each_copy(range, [&](Copy& copy) {
      const long result =
          copy.lies_in(range) ? sys::call(system_call, copy.reserve(), copy.length(), argument) : -ENOMEM;
      if (system_call == SYS_mprotect && argument == PROT_NONE) copy.was_unreadable = true;
      // EINVAL is a hint that this kernel lacks, which the program is about to hear too.
      repeated = repeated && (result == 0 || result == -EINVAL);
      if (result == 0 && system_call == SYS_madvise && (argument == MADV_DONTFORK || argument == MADV_DOFORK))
        copy.stays_in_parent = argument == MADV_DONTFORK;
    });
  }
  return repeated || restore_mappings(range, Reason::mapping_changed);
}

void check_copied_files() {
  if (slots_used == 0) return;
  const Lock lock;
  for_each_copy(kAllAddresses, [&](Copy& copy) { check_file(lock, copy); });
}

void resume_checking_copied_files() {
  if (slots_used == 0) return;
  const Lock lock;
  for_each_copy(kAllAddresses, [](Copy& copy) {
    if (copy.vouched == nullptr) vouch(copy);
  });
}

READSHIM_IN_CHILD(resume, inherit_copies) {
  hints_under_way = 0;
  if (version % 2 == 1) restore_after_interruption();
  for_each_copy(kAllAddresses, [](Copy& copy) {
    CopySource& source = copy.source;
    source.keeper = nullptr;
    if (copy.stays_in_parent || copy.is_kept()) return discard(copy);
    if (source.file != nullptr) source.file = inherit_fact(*source.file, source.birth_ns);
    vouch(copy);
  });
}

}  // namespace readshim::shim
