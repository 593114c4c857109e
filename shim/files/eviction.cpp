#include "shim/files/eviction.h"

#include "shim/abi/residency.h"
#include "shim/abi/system_paths.h"
#include "shim/base/clock.h"
#include "shim/base/hash.h"
#include "shim/base/settings.h"
#include "shim/base/sys.h"
#include "shim/files/residency.h"
#include "shim/trace/facts.h"

namespace readshim::shim {
namespace {

// Evicts, and returns how many bytes of the mapping stayed.
uint64_t evict(int fd, const Mapping& mapping) {
  constexpr uint64_t kLargestFolio = 2 << 20;  // one that reaches out of the range would stay
  const uint64_t begin = round_down(mapping.offset, kLargestFolio);
  const uint64_t end = round_up(mapping.offset + (mapping.range.end - mapping.range.begin), kLargestFolio);
  sys::call(SYS_fadvise64, fd, begin, end - begin, POSIX_FADV_DONTNEED);
  uint64_t cached = 0;
  const bool seen =
      abi::for_each_cached_run(mapping.range.begin, mapping.range.end, sys::page_size(), sys::kCall,
                               [&](uint64_t from, uint64_t to) { cached += to - from; });
  return seen ? cached : UINT64_MAX;
}

// Pages that are dirty, or on their way from the device, cannot be dropped yet. Trying starts their writing.
// fdatasync would wait for that, but it would also take a write error that is the program's to hear of.
// `evict_once` returns how many bytes stayed.
bool evict_patiently(const OpenFile& file, FunctionRef<uint64_t()> evict_once) {
  // Each file that stays costs a wait, and a program that shares its files has many of them.
  constexpr int kMostFailures = 8;
  static READSHIM_INHERITED std::atomic<int> failures{0};
  constexpr timespec kPause{0, 10'000'000};
  constexpr uint64_t kLongestDirtyNs = 60'000'000'000;
  const int patience = file.as_opened.modified_ns + kLongestDirtyNs > nanoseconds(CLOCK_REALTIME) ? 100 : 3;
  uint64_t least = evict_once();
  for (int pauses = 0; least > 0 && failures < kMostFailures && pauses < patience; ++pauses) {
    sys::call(SYS_nanosleep, &kPause);
    const uint64_t cached = evict_once();
    if (cached < least) pauses = 0;
    least = std::min(least, cached);
  }
  if (least > 0) ++failures;
  return least == 0;
}

// Pages that stay because an earlier mapping of ours holds them were touched through that one.
bool has_evicted_mapping(const Mapping& mapping) {
  const auto end_of = [](const Mapping& each) { return each.offset + (each.range.end - each.range.begin); };
  bool found = false;
  for_each_mapping(Lock(), kAllAddresses, [&](const Mapping& other) {
    found = found || (other.evicted && other.inode_key == mapping.inode_key &&
                      other.offset < end_of(mapping) && mapping.offset < end_of(other));
  });
  return found;
}

}  // namespace

bool evict_for_counting(const OpenFile& file, int fd, const Mapping& mapping) {
  constexpr uint64_t kMostPages = 1 << 24;  // looking costs time for each, touched or not
  const bool reads_ahead = mapping.advice != abi::Advice::unset && mapping.advice != abi::Advice::random;
  if (settings.keep_cache || reads_ahead || file.kind != abi::FileKind::regular || file.in_memory() ||
      (mapping.range.end - mapping.range.begin) / sys::page_size() > kMostPages ||
      !shows_cached_pages(file, fd).value_or(false))
    return false;
  const bool evicted = evict(fd, mapping) == 0 || has_evicted_mapping(mapping) ||
                       evict_patiently(file, [&] { return evict(fd, mapping); });
  if (evicted) stop_read_ahead(mapping.range);
  return evicted;
}

void evict_at_first_use(const OpenFile& file, int fd, std::string_view path) {
  if (file.kind != abi::FileKind::regular || !(file.readable || file.writable) || file.in_memory() ||
      abi::is_system_path(path) || !settings.evicted->add(mix(file.inode_key, file.birth_ns)) ||
      file.size == 0)
    return;
  const uint64_t start_ns = nanoseconds(CLOCK_MONOTONIC);
  evict_patiently(file, [&] {
    sys::call(SYS_fadvise64, fd, 0, 0, POSIX_FADV_DONTNEED);
    // A little that stays is not worth a wait.
    constexpr uint64_t kLittle = 256 << 10;
    const uint64_t cached = file.size > kLittle ? resident_bytes(file, fd, 0, file.size).value_or(0) : 0;
    return cached > kLittle ? cached : 0;
  });
  const uint64_t microseconds = (nanoseconds(CLOCK_MONOTONIC) - start_ns) / 1000;
  writer.append_fact(abi::EvictionFact{{}, static_cast<uint32_t>(microseconds)});
}

void stop_read_ahead(Range range) {
  for (const int hint : {MADV_RANDOM, MADV_NOHUGEPAGE})
    sys::call(SYS_madvise, range.begin, range.end - range.begin, hint);
}

}  // namespace readshim::shim
