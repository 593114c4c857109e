#include "analyzer/tune/candidates.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>

#include "analyzer/advice/preread_use.h"
#include "analyzer/base/units.h"
#include "analyzer/tune/globs.h"

namespace readshim {
namespace {

using units::kKiB;
using units::kMiB;
using units::ratio;
using Texts = std::vector<std::string>;

// Faults cannot be timed from a trace, so a mapping is weighed by rough rates. From cold, one fault may fetch
// a whole window of read-ahead.
double seconds_on(const Group& group, const Summary& timed, bool is_cold) {
  constexpr uint64_t kPagesAhead = 128;
  const Group* same = same_group(timed, group);
  const uint64_t touched = mapping_work(group);
  return (same != nullptr ? *same : group).read_ns / 1e9 +
         (is_cold ? ratio(std::min(group.mapped_bytes, kPagesAhead * touched), 5e8) : ratio(touched, 2e9));
}

Texts for_mappings(const Summary& summary, const FileGroup& group, const Target& target, double used) {
  const std::string pattern = group.sum.mapping_pattern.name();
  const auto has_hint = [](const FileSummary* file) {
    return file->hints.contains("MADV_RANDOM") || file->hints.contains("MADV_SEQUENTIAL");
  };
  Texts texts;
  if (std::ranges::any_of(group.files, has_hint)) texts.emplace_back("native:advice=normal");
  if (pattern != "sequential") texts.emplace_back("native:advice=random");
  if (pattern != "random") texts.emplace_back("native:advice=sequential");
  if (target.is_short_of_memory) return texts;
  if (target.is_cold && used >= 0.1) texts.emplace_back("native:advice=willneed");
  if (std::ranges::count(worth_loading(summary).files, group.files[0]) > 0)
    texts.emplace_back(target.is_cold ? "preread:via=direct" : "preread");
  return texts;
}

Texts for_reads(const FileGroup& group, const Target& target, double used) {
  const Figures& sum = group.sum;
  const bool is_scan = sum.pattern.name() == "sequential";
  Texts texts;
  if (sum.own_direct_calls > sum.read_calls / 2) texts.emplace_back("buffered");
  if (!target.is_cold) {
    texts.emplace_back("mmap");
  } else if (is_scan) {
    texts = {"direct:chunk=1M", "native:advice=sequential", "mmap:advice=sequential"};
    if (sum.own_direct_calls > 0) texts.emplace_back("buffered");
    if (target.is_short_of_memory) texts.emplace_back("buffered:nocache");
  } else {
    texts.insert(texts.end(), {"native:advice=random", "mmap:advice=random"});
    // Fetching more than is asked for pays only if much of the file comes to be used, and stays.
    if (used >= 0.1 && !target.is_short_of_memory)
      texts.insert(texts.end(), {"mmap", "native:advice=willneed"});
    if (target.is_short_of_memory || mean_read(sum) >= 64 * kKiB) texts.emplace_back("direct");
  }
  if (is_scan && mean_read(sum) <= 64 * kKiB) texts.emplace_back("buffered:chunk=256K");
  return texts;
}

// A size above that of the group's files that are read briefly, and at most that of its busy ones.
std::optional<uint64_t> dividing_size(const FileGroup& group) {
  const auto is_brief = [](const FileSummary* file) {
    return use_of(*file, file->members) == FileUse::brief;
  };
  uint64_t smallest_busy = UINT64_MAX;
  for (const FileSummary* file : group.files) {
    if (!is_brief(file) && file->read_calls > group.sum.read_calls / 50)
      smallest_busy = std::min(smallest_busy, file->size_each());
  }
  if (smallest_busy == UINT64_MAX) return std::nullopt;
  uint64_t largest_brief = 0;
  for (const FileSummary* file : group.files) {
    if (is_brief(file) && file->size_each() <= smallest_busy / 2)
      largest_brief = std::max(largest_brief, file->size_each());
  }
  const uint64_t size = std::bit_ceil(largest_brief + 1);
  return size > abi::Rule{}.min_size ? std::optional(size) : std::nullopt;
}

void add_candidates(const Summary& summary, const FileGroup& group, const Group& sum, Assurances given,
                    Target& target) {
  const double used = ratio(sum.touched_bytes.value_or(sum.size), sum.size);
  target.is_mapped = use_of(sum, sum.files) == FileUse::mapped;
  Texts texts =
      target.is_mapped ? for_mappings(summary, group, target, used) : for_reads(group, target, used);
  if (const auto size = dividing_size(group); size && std::ranges::count(texts, "mmap") > 0)
    texts.insert(texts.begin(), fmt::format("mmap:min={}", *size));
  for (const std::string& text : texts) {
    const Policy asked = Policy::parse(text);
    std::optional<Policy> fitted = fit_to(asked, group, summary);
    if (!fitted) continue;
    if (!given.include(fitted->assurances())) {
      target.lacking_assurances.push_back(*fitted);
    } else {
      const bool has_changed = std::ranges::any_of(group.files, &FileSummary::modified_in_run);
      target.candidates.push_back(fitted->with(has_changed ? given.less_stable() : given));
    }
  }
}

}  // namespace

const Group* same_group(const Summary& run, const Group& group) {
  const auto found = std::ranges::find(run.groups, group.name, &Group::name);
  return found != run.groups.end() ? &*found : nullptr;
}

std::vector<Target> find_targets(const Summary& summary, const Summary& timed, const Plan& plan) {
  constexpr size_t kMostGroups = 12;
  constexpr size_t kMostTargets = 6;
  const uint64_t need = summary.cache_curve ? summary.cache_curve->need_bytes : 0;
  const bool is_short = std::max(need, summary.totals.touched_bytes.value_or(0)) >
                        plan.memory_bytes.value_or(summary.memory_bytes.value_or(UINT64_MAX)) / 2;
  const bool stays_cold =
      plan.cache == CacheState::keep && summary.device_bytes > summary.totals.read_bytes / 10;
  const bool is_cold = plan.cache == CacheState::cold || is_short || stays_cold;
  // Small reads can be most of the time and few of the bytes, so groups are not taken in their own order.
  std::vector<const Group*> groups;
  for (const Group& group : summary.groups) {
    if (!group.is_system && group.name.starts_with('/')) groups.push_back(&group);
  }
  std::ranges::stable_sort(groups, std::greater(),
                           [&](const Group* group) { return seconds_on(*group, timed, is_cold); });
  groups.resize(std::min(groups.size(), kMostGroups));
  std::vector<Target> targets;
  double all_seconds = 0;
  for (const Group* group : groups) {
    const FileGroup files(summary, [&](const FileSummary& file) { return file.group == group->id; });
    Target& target = targets.emplace_back(Target{group->id, ""});
    target.is_cold = is_cold;
    target.is_short_of_memory = is_short;
    all_seconds += target.seconds = seconds_on(*group, timed, is_cold);
    add_candidates(summary, files, *group, plan.assurances, target);
  }
  // No race could show a gain of under 1%.
  std::erase_if(targets, [&](const Target& target) {
    return target.seconds < all_seconds / 50 || target.seconds < timed.wall_seconds / 100;
  });
  std::ranges::stable_sort(targets, std::greater(), &Target::seconds);
  targets.resize(std::min(targets.size(), kMostTargets));
  choose_globs(summary, targets);
  return targets;
}

std::vector<Policy> variations_of(const Policy& rule, const Target& target) {
  std::vector<Policy> variations;
  const auto add = [&](const std::function<void(abi::Rule&)>& change) {
    variations.push_back(rule.changed(change));
  };
  const abi::Rule& own = rule.rules()[0];
  if (own.strategy == abi::StrategyId::mmap && target.is_short_of_memory) {
    add([](abi::Rule& other) { other.window = 64 * kMiB; });
  } else if (own.strategy == abi::StrategyId::mmap && own.advice != abi::Advice::random) {
    add([](abi::Rule& other) { other.populate = true; });
  }
  if (own.chunk != 0) {
    add([](abi::Rule& other) { other.chunk /= 4; });
    add([](abi::Rule& other) { other.chunk *= 4; });
  }
  if (own.chunk != 0 && own.strategy == abi::StrategyId::direct)
    add([](abi::Rule& other) { other.depth *= 4; });
  return variations;
}

}  // namespace readshim
