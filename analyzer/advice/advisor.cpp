#include "analyzer/advice/advisor.h"

#include <algorithm>
#include <map>

#include "analyzer/advice/preread_use.h"

namespace readshim {
namespace {

using units::kKiB;
using units::ratio;

enum Use : unsigned {
  kScan = 1,     // by read calls, in order
  kScatter = 2,  // by read calls, in any other way
  kReads = kScan | kScatter,
  kMapped = 4,
};

enum Trait : unsigned {
  kAlways = 0,
  kCold = 1 << 0,        // reads reach the device
  kShort = 1 << 1,       // of memory, which makes it cold too
  kWellUsed = 1 << 2,    // a tenth or more is touched, so that fetching more than is asked for may pay
  kSmallReads = 1 << 3,  // of up to 64 KiB
  kLargeReads = 1 << 4,  // of 64 KiB or more
  kOwnDirect = 1 << 5,   // the program uses O_DIRECT
  kHinted = 1 << 6,      // the program says in which order it uses the file
  kTouchedInOrder = 1 << 7,
  kTouchedAtRandom = 1 << 8,
  kWorthCopying = 1 << 9,
  kTinyReads = 1 << 10,   // of up to 16 KiB
  kCitedOnly = 1 << 11,   // never holds: the finding that cites the row has the evidence
  kPrefetches = 1 << 12,  // the program asks for a material part of its pages ahead of their use
};

using enum Idea;
// clang-format off
constexpr auto kSuggestions = std::to_array<Suggestion>({
    // idea, use, needs, unless, policy; reason
    {drop_prefetch, kReads | kMapped, kPrefetches, 0, "native:no-prefetch",
     "the program's own prefetching may fetch pages that it never uses"},
    {drop_order_hint, kReads | kMapped, kHinted | kCold, 0, "native:advice=normal",
     "the program's own hint may not suit how it uses the file"},
    {unnamed, kMapped, kHinted, kCold, "native:advice=normal",
     "the program's own hint may not suit how it uses the file"},
    {use_cache, kReads, kOwnDirect, 0, "buffered",
     "the program uses O_DIRECT, and the page cache may serve what it reads again"},
    {map_reads, kReads, kAlways, kCold, "mmap",
     "a copy from a mapping needs no system call"},
    {scan_directly, kScan, kCold, 0, "direct:chunk=1M",
     "large direct reads in flight keep the device busy, and spare the page cache"},
    {hint_scan, kScan, kCold, 0, "native:advice=sequential",
     "the kernel reads further ahead when it is told of a scan"},
    {drop_behind, kScan, kShort, 0, "buffered:nocache",
     "a scan that drops its pages leaves the cache to other data"},
    {buffer_small_reads, kScan, kSmallReads, 0, "buffered:chunk=256K",
     "one large read can answer many small ones"},
    {unnamed, kScan, kTinyReads, 0, "direct:chunk=1M",
     "if O_DIRECT is wanted, small reads need to be joined into large ones"},
    {unnamed, kScan, kCold, 0, "mmap:advice=sequential",
     "a mapping saves the system calls, and the hint keeps read-ahead going"},
    {hint_scatter, kScatter, kCold, 0, "native:advice=random",
     "read-ahead fetches pages that scattered reads do not use"},
    {map_scatter, kScatter, kCold, 0, "mmap:advice=random",
     "a mapping saves the system calls, and the hint keeps each fault to one page"},
    {unnamed, kScatter, kCold | kWellUsed, kShort, "mmap",
     "much of the file comes to be used, so the pages around each fault are not wasted"},
    {unnamed, kScatter, kCold | kWellUsed, kShort, "native:advice=willneed",
     "much of the file comes to be used, and fetching it whole takes fewer requests"},
    {read_directly, kScatter, kShort, 0, "direct",
     "O_DIRECT spares the work of filling and emptying the page cache"},
    {unnamed, kScatter, kCold | kLargeReads, 0, "direct",
     "large reads from the device need no copy through the page cache"},
    {map_in_windows, kReads, kCitedOnly, 0, "mmap:window=128M",
     "pieces may be mapped where a whole file cannot"},
    {hint_scattered_mapping, kMapped, kAlways, kTouchedInOrder, "native:advice=random",
     "each fault fetches its neighbours unless the kernel is told not to"},
    {hint_scanned_mapping, kMapped, kAlways, kTouchedAtRandom, "native:advice=sequential",
     "the kernel reads further ahead of a mapping that it knows to be scanned"},
    {unnamed, kMapped, kWorthCopying, kCold, "preread",
     "most of the mapping is used, and a few large reads may cost less than its faults"},
    {copy_mapping_directly, kMapped, kWorthCopying | kCold, kShort, "preread:via=direct",
     "most of the mapping is used, and large direct reads fetch it sooner than faults do"},
    {load_whole, kMapped, kCold | kWellUsed, kShort, "native:advice=willneed",
     "much of the mapping comes to be used, and fetching it whole takes fewer requests"},
});
constexpr auto kPorts = std::to_array<Port>({
    {ask_ahead, Fix::ask_ahead, "--prefetch", "--depth 32"},
    {keep_bytes, Fix::own_cache, nullptr, nullptr},
    {use_in_place, Fix::map_files, nullptr, "--io zero-copy"},
    {read_in_place_of_faults, Fix::read_in_place_of_mapping, nullptr, "--io pread"},
});
// clang-format on
static_assert(std::ranges::count(kSuggestions, unnamed, &Suggestion::idea) + static_cast<int>(ask_ahead) -
                      1 ==
                  kSuggestions.size(),
              "each Idea needs one row");

constexpr unsigned when(bool holds, Trait trait) { return holds ? trait : kAlways; }

unsigned traits_of_run(const Summary& profile, const Conditions& conditions) {
  const bool is_short = std::max(profile.cache_need.value_or(0), profile.totals.touched_bytes.value_or(0)) >
                        conditions.memory_bytes.value_or(profile.used.memory_bytes.value_or(UINT64_MAX)) / 2;
  const bool stays_cold =
      conditions.cache == CacheState::keep && profile.used.device_bytes > profile.totals.read_bytes / 10;
  return when(is_short, kShort) | when(conditions.cache == CacheState::cold || is_short || stays_cold, kCold);
}

unsigned traits_of_files(const Summary& profile, const Group& group, const FileSet& files) {
  return when(ratio(group.touched_bytes.value_or(group.size), group.size) >= 0.1, kWellUsed) |
         when(group.mean_read() <= 64 * kKiB, kSmallReads) |
         when(group.mean_read() >= 64 * kKiB, kLargeReads) |
         when(group.mean_read() <= 16 * kKiB, kTinyReads) | when(group.own_direct_calls > 0, kOwnDirect) |
         when(std::ranges::any_of(files.files, &FileSummary::has_order_hint), kHinted) |
         when(group.prefetch_bytes > group.work() / 50, kPrefetches) |
         when(group.mapping_pattern.is_sequential(), kTouchedInOrder) |
         when(group.mapping_pattern.is_random(), kTouchedAtRandom) |
         when(std::ranges::count(worth_copying(profile).files, files.files.at(0)) > 0, kWorthCopying);
}

void add_once(std::vector<const Suggestion*>& list, const Suggestion& row) {
  const auto is_same = [&](const Suggestion* other) { return std::string_view(other->policy) == row.policy; };
  if (std::ranges::none_of(list, is_same)) list.push_back(&row);
}

// Faults and prefetching cannot be timed from a trace, so they are weighed by rough rates. From cold, one
// fault may fetch a whole window of read-ahead.
double seconds_on(const Group& group, const Summary& profile, const Summary& timed, bool is_cold) {
  constexpr uint64_t kPagesAhead = 128;
  const Group* same = timed.group_named(group.name);
  const uint64_t touched = profile.mapping_work_in_scope(group);
  const uint64_t fetched =
      std::max(std::min(group.mapped_bytes, kPagesAhead * touched),
               profile.scope.is_under_load() ? group.prefetched_bytes : group.prefetch_bytes);
  const uint64_t prefaulted = profile.scope.is_under_load() ? 0 : group.prefaulted_bytes;
  return (same != nullptr ? *same : group).read_ns / 1e9 +
         (is_cold ? ratio(fetched, 5e8) : ratio(std::max(touched, prefaulted), 2e9));
}

}  // namespace

const Suggestion& suggestion_for(Idea idea) {
  return *std::ranges::find(kSuggestions, idea, &Suggestion::idea);
}

const Port* port_for(Idea idea) {
  const auto* const port = std::ranges::find(kPorts, idea, &Port::idea);
  return port != kPorts.end() ? port : nullptr;
}

std::vector<Prospect> find_prospects(const Summary& profile, const Summary& timed,
                                     const Conditions& conditions) {
  constexpr size_t kMost = 6;
  const unsigned of_run = traits_of_run(profile, conditions);
  // Small reads can be most of the time and few of the bytes, so groups are not taken in their own order.
  std::multimap<double, const Group*, std::greater<>> by_seconds;
  double all_seconds = 0;
  for (const Group& group : profile.groups) {
    if (!group.is_system && group.is_glob())
      all_seconds +=
          by_seconds.emplace(seconds_on(group, profile, timed, (of_run & kCold) != 0), &group)->first;
  }
  std::vector<Prospect> prospects;
  for (const auto& entry : by_seconds) {
    const double seconds = entry.first;
    const Group& group = *entry.second;
    // No race could show a gain of under 1%.
    if (prospects.size() == kMost || seconds < all_seconds / 50 || seconds < timed.wall_seconds / 100) break;
    const FileSet files(profile, [&](const FileSummary& file) { return file.group == group.id; });
    const unsigned traits = of_run | traits_of_files(profile, group, files);
    const Use use = use_of(group, group.files) == FileUse::mapped ? kMapped
                    : group.pattern.is_sequential()               ? kScan
                                                                  : kScatter;
    prospects.push_back({&group, files, seconds, (traits & kShort) != 0, {}});
    for (const Suggestion& row : kSuggestions) {
      if ((row.use & use) != 0 && (traits & (row.needs | row.unless)) == row.needs)
        add_once(prospects.back().suggestions, row);
    }
  }
  return prospects;
}

std::vector<const Suggestion*> first_suggestions(const std::vector<Prospect>& prospects) {
  constexpr size_t kMost = 6;
  std::vector<const Suggestion*> first{&suggestion_for(map_reads), &suggestion_for(read_directly)};
  by_promise(prospects, &Prospect::suggestions, [&](size_t, const Suggestion* row) {
    if (first.size() < kMost) add_once(first, *row);
  });
  return first;
}

std::vector<Policy> variations_of(const Policy& rule, bool is_short_of_memory) {
  std::vector<Policy> variations;
  const auto add = [&](bool applies, const std::function<void(abi::Rule&)>& change) {
    if (applies) variations.push_back(rule.changed(change));
  };
  const abi::Rule& own = rule.rules()[0];
  const bool maps = rule.reads_from(abi::Source::mapping);
  add(maps && is_short_of_memory, [](abi::Rule& other) { other.window = 64 * units::kMiB; });
  add(maps && !is_short_of_memory && own.advice != abi::Advice::random,
      [](abi::Rule& other) { other.populate = true; });
  add(own.chunk != 0, [](abi::Rule& other) { other.chunk /= 4; });
  add(own.chunk != 0, [](abi::Rule& other) { other.chunk *= 4; });
  add(own.chunk != 0 && rule.reads_from(abi::Source::device), [](abi::Rule& other) { other.depth *= 4; });
  return variations;
}

}  // namespace readshim
