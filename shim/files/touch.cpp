#include "shim/files/touch.h"

#include <utility>

#include "shim/abi/kernel.h"
#include "shim/abi/residency.h"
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

// Runs count(fd) with /proc/self/pagemap: kept open when there is room, since opening it is slow.
bool with_pagemap(FunctionRef<bool(int)> count) {
  if (pagemap.verified_number() >= 0) return count(pagemap.number());
  const Lock lock;
  const int fd = sys::open(lock, "/proc/self/pagemap", O_RDONLY);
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
  if (!abi::write_pages(writer, mapping, part, abi::Pages::cached, list))
    mapping.change_flags(MappingFact::kEvicted, 0);
}

bool count(const Mapping& mapping, Range range = kAllAddresses) {
  if (settings.touch == abi::TouchMode::off || mapping.fact == nullptr || mapping.hides_use) return false;
  if (watcher.number() < 0) mapping.change_flags(MappingFact::kExact, 0);
  if (mapping.evicted) record_cached_pages(mapping, range);
  const auto call = [](long number, auto... arguments) {
    const long result = sys::call(number, arguments...);
    return number == SYS_pread64 ? count_known_read(result) : result;
  };
  return with_pagemap(
      [&](int fd) { return abi::write_present_pages(writer, mapping, range, fd, sys::page_size(), call); });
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
  for_each_mapping(lock, range, [&](Mapping& mapping) { whole = count(mapping, range) && whole; });
  return whole;
}

void count_pages_if_mapped(Range range) {
  if (settings.touch != abi::TouchMode::off && may_overlap_mapping(range)) count_pages(Lock(), range);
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

void note_prefaulted(const Lock& lock, Range range) {
  for_each_mapping(lock, range, [&](Mapping& mapping) {
    if (mapping.fact != nullptr) abi::write_prefaulted_pages(writer, mapping, range);
  });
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
