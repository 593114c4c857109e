#include "shim/files/touch.h"

#include <utility>

#include "shim/abi/kernel.h"
#include "shim/abi/residency.h"
#include "shim/base/clock.h"
#include "shim/base/own_fd.h"
#include "shim/base/settings.h"
#include "shim/base/sys.h"
#include "shim/files/filter.h"
#include "shim/files/naming.h"
#include "shim/trace/facts.h"
#include "shim/trace/trace_file.h"

namespace readshim::shim {
namespace {

using abi::MappingFact;

READSHIM_INHERITED OwnFd pagemap;
READSHIM_INHERITED OwnFd watcher;
READSHIM_INHERITED bool watcher_refused = false;
READSHIM_PER_PROCESS(bool, had_watcher);

constexpr auto kPagemapCall = [](long number, auto... arguments) {
  const long result = sys::call(number, arguments...);
  return number == SYS_pread64 ? count_known_read(result) : result;
};

// Runs count(fd) with the process's pagemap: kept open when there is room, since opening it is slow. It is
// opened through this thread, because /proc/self shows no memory once the first thread has ended.
bool with_pagemap(FunctionRef<bool(int)> count) {
  if (pagemap.verified_number() >= 0) return count(pagemap.number());
  const Lock lock;
  const int fd = sys::open(lock, "/proc/thread-self/pagemap", O_RDONLY);
  if (fd < 0) return false;
  const bool counted = count(fd);
  pagemap.adopt(fd);
  return counted;
}

// The analyzer takes an evicted mapping's count as exact only if all that is cached again was touched.
void record_cached_pages(const Mapping& mapping, Range range) {
  const Range part = abi::clipped(mapping, range).range;
  const auto list = [&](auto found) {
    return abi::for_each_cached_run(part.begin, part.end, sys::page_size(), sys::kCall, found);
  };
  if (!abi::write_pages(writer, mapping, part, list, abi::Prefaulted::no, abi::FactKind::cached))
    mapping.change_flags(MappingFact::kEvicted, 0);
}

bool count(const Mapping& mapping, Range range = kAllAddresses) {
  if (settings.touch == abi::TouchMode::off || mapping.fact == nullptr || mapping.hides_use) return false;
  if (watcher.number() < 0) mapping.change_flags(MappingFact::kExact, 0);
  if (mapping.evicted) record_cached_pages(mapping, range);
  return with_pagemap([&](int fd) {
    return abi::write_present_pages(writer, mapping, range, fd, sys::page_size(), kPagemapCall);
  });
}

// Whether the file can give every present page again. The kernel is asked, because a call that we did not see
// may have made the mapping writable, or put other memory in its place.
bool has_only_pages_of_file(const Mapping& part) {
  bool has_others = false;
  const auto look = [&](int fd) {
    return abi::for_each_present_run(
        fd, part.range.begin, part.range.end, sys::page_size(), kPagemapCall,
        [&](uint64_t, uint64_t) { has_others = true; }, abi::Present::copied);
  };
  return part.file->kind == abi::FileKind::regular && with_pagemap(look) && !has_others;
}

void record_prefaulted_pages(const Mapping& part, abi::Prefaulted how, int64_t result) {
  const auto record = [&](int fd) {
    abi::write_prefaulted_pages(writer, part, how, result, fd, sys::page_size(), kPagemapCall);
    return true;
  };
  if (settings.touch == abi::TouchMode::off || !with_pagemap(record)) record(-1);
}

}  // namespace

bool can_count_exactly() {
  if (settings.touch != abi::TouchMode::exact) return false;
  const Lock lock;
  if (watcher.number() >= 0 || watcher_refused) return !watcher_refused;
  if (OwnFds::have_no_room() || !sys::may_make_descriptors(lock)) return false;
  const bool is_safe = may_call(abi::OptionalCall::userfaultfd);
  const int fd = is_safe ? abi::open_fault_watcher(O_CLOEXEC, sys::kCall) : -ENOSYS;
  watcher_refused = fd < 0 && fd != -EMFILE;
  if (watcher_refused) return false;
  // If there was a watcher before, its registrations ended when it had to be closed.
  if (std::exchange(had_watcher, true)) {
    for_each_mapping(lock, kAllAddresses, [](Mapping& mapping) {
      mapping.exact = false;
      mapping.change_flags(MappingFact::kExact, 0);
    });
  }
  watcher.adopt(fd);
  return watcher.number() >= 0;
}

bool lacks_fault_watcher() {
  const Lock lock;
  return watcher_refused;
}

bool stop_fault_around(Range range) {
  if (!can_count_exactly()) return false;
  const Lock lock;
  uffdio_register request{{range.begin, range.end - range.begin}, UFFDIO_REGISTER_MODE_WP, 0};
  sys::call(SYS_madvise, range.begin, range.end - range.begin, MADV_NOHUGEPAGE);
  return sys::call(SYS_ioctl, watcher.verified_number(), UFFDIO_REGISTER, &request) == 0;
}

bool count_pages(const Lock& lock, Range range) {
  bool whole = true;
  for_each_mapping(lock, abi::huge_pages_around(range, sys::page_size()), [&](Mapping& mapping) {
    const bool is_beside = mapping.range.end <= range.begin || range.end <= mapping.range.begin;
    whole = (count(mapping, range) || is_beside) && whole;
  });
  return whole;
}

void count_pages_if_mapped(Range range) {
  if (settings.touch != abi::TouchMode::off &&
      may_overlap_mapping(abi::huge_pages_around(range, sys::page_size())))
    count_pages(Lock(), range);
}

void count_folios(Range range) {
  if (settings.touch == abi::TouchMode::off) return;
  const Lock lock;
  for_each_mapping(lock, range, [&](const Mapping& mapping) {
    for_each_mapping(lock, kAllAddresses, [&](const Mapping& other) {
      if (other.inode_key != mapping.inode_key) return;
      const Range same = abi::same_folios_in(other, abi::clipped(mapping, range), sys::page_size());
      if (same.begin < same.end) count(other, same);
    });
  });
}

void count_pages_of(const Lock& lock, uint64_t inode_key) {
  for_each_mapping(lock, kAllAddresses, [&](Mapping& mapping) {
    if (mapping.inode_key == inode_key) count(mapping);
  });
}

void count_all_pages() {
  if (!may_overlap_mapping(kAllAddresses)) return;
  for_each_mapping(Lock(), kAllAddresses, [](Mapping& mapping) {
    if (count(mapping)) mapping.change_flags(0, MappingFact::kCounted);
  });
}

void resume_counting() {
  for_each_mapping(Lock(), kAllAddresses,
                   [](Mapping& mapping) { mapping.change_flags(MappingFact::kCounted, 0); });
}

PrefaultScope::PrefaultScope(bool is_prefault) {
  if (is_prefault && settings.touch == abi::TouchMode::exact && is_only_thread()) signals_.emplace();
}

void settle_prefault(const Lock& lock, const Prefault& prefault) {
  using enum abi::Prefaulted;
  bool has_time = false;
  for_each_mapping(lock, prefault.range, [&](const Mapping& mapping) {
    if (mapping.fact == nullptr || mapping.hides_use) return;
    if (!std::exchange(has_time, true)) writer.append_fact(abi::PrefaultFact{{}, 0, prefault.start, ticks()});
    const Mapping part = abi::clipped(mapping, prefault.range);
    // The kernel may store to a private mapping at any moment, for a read that was queued, and would lose
    // that.
    const bool is_unused = prefault.is_new || (is_only_thread() && !mapping.is_private);
    const bool may_undo = mapping.exact && is_unused && has_only_pages_of_file(part);
    record_prefaulted_pages(part, may_undo ? undone : kept, prefault.result);
    const auto [begin, end] = part.range;
    if (may_undo && sys::call(SYS_madvise, begin, end - begin, abi::kMadvDontneedLocked) != 0)
      record_prefaulted_pages(part, kept, prefault.result);
  });
  if (has_time && settings.touch == abi::TouchMode::exact)
    writer.append_fact(abi::PrefaultFact{{}, 0, prefault.start, ticks()});
}

READSHIM_IN_CHILD(resume, go_on_counting) {
  inherit_mappings([](Mapping& mapping) {
    if (mapping.stays_in_parent) return false;
    if (mapping.file != nullptr) mapping.file = inherit_fact(*mapping.file, mapping.birth_ns);
    mapping.exact = mapping.exact && stop_fault_around(mapping.range);
    return true;
  });
}

}  // namespace readshim::shim
