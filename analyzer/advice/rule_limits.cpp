#include "analyzer/advice/rule_limits.h"

#include <fmt/format.h>

#include <algorithm>
#include <span>

#include "analyzer/base/machine.h"
#include "analyzer/base/storage.h"
#include "analyzer/base/text.h"

namespace readshim {
namespace {

bool rewrites(const abi::Rule* rule) { return rule != nullptr && abi::serves_reads(rule->strategy); }

uint64_t unexplained_bytes(const Figures& figures) {
  return excess(figures.read_bytes, figures.rewritten_bytes + figures.bytes_lost_to_fallbacks());
}

// Only whole paths: a symbolic link's name adds to that of its target, and never stands alone.
std::vector<std::string> unmatched_paths(const Policy& policy, const FileSummary& file) {
  std::vector<std::string> paths = file.other_names;
  paths.insert(paths.begin(), file.path);
  std::erase_if(paths, [&](const std::string& path) {
    return !path.starts_with('/') || rewrites(policy.match({path}));
  });
  return paths;
}

std::string rule_for(const std::string& path, const abi::Rule& model) {
  std::string glob(abi::base_name(path));
  std::ranges::replace_if(
      glob, [](char c) { return c == '*' || c == '\\' || c == ';'; }, '?');
  const auto copy = [&](abi::Rule& rule) {
    rule = model;
    rule.glob = glob;
  };
  return Policy().changed(copy).text();
}

std::optional<Policy> if_valid(const std::string& text) {
  abi::Policy parsed;
  return abi::parse_policy(text, parsed) ? std::nullopt : std::optional(Policy::parse(text));
}

bool may_be_copied_up(const FileSummary& file) {
  return !file.opened_writable && !stays_in_its_layer(File::regular(file.path_here(), O_RDONLY));
}

// The shim's own tests, in files/mounts.cpp and each strategy, decide. This foresees them.
Assurances needed_for(const abi::Rule& rule, const FileSummary& file) {
  using Views = abi::FileSystem::Views;
  if (file.kind != abi::FileKind::regular) return {};
  const bool is_here = file.host == host_name();
  const auto storage = file.storage || !is_here ? file.storage : storage_of(file.path_here());
  const Assurances for_guard = is_here && !can_guard_inline_calls() ? kLibcOnly : Assurances();
  const bool keeps_a_copy =
      abi::replaces_mappings(rule.strategy) ||
      (rule.chunk != 0 && (abi::reads_from(rule.strategy, abi::Source::page_cache) || file.opened_writable));
  if (keeps_a_copy && !(storage && storage->allows.is_read_only)) return for_guard | kStable;
  if (!storage) return for_guard;
  const abi::FileSystem& allows = storage->allows;
  const bool changes_caching =
      abi::reads_from(rule.strategy, abi::Source::device) ||
      (abi::reads_from(rule.strategy, abi::Source::page_cache) && file.own_direct_calls > 0);
  const bool maps = abi::reads_from(rule.strategy, abi::Source::mapping) || rule.chunk != 0;
  if ((changes_caching && allows.direct == abi::FileSystem::Direct::if_stable) ||
      (maps &&
       (allows.views == Views::if_stable || (allows.views == Views::upper_layer && may_be_copied_up(file)))))
    return for_guard | kStable;
  return abi::reads_from(rule.strategy, abi::Source::mapping) && storage->has_atomic_reads
             ? for_guard | kNoRaces
             : for_guard;
}

}  // namespace

MissedByName missed_by_name(const Summary& summary) {
  constexpr size_t kMostRules = 5;
  MissedByName missed;
  std::vector<std::string> rules;
  for (const FileSummary& file : summary.files) {
    if (file.is_system || file.other_names.empty() || unexplained_bytes(file) == 0) continue;
    const abi::Rule* rule = summary.run.policy.match(file);
    const std::vector<std::string> paths = unmatched_paths(summary.run.policy, file);
    if (!rewrites(rule) || rule->glob.empty() || paths.empty()) continue;
    missed.bytes += unexplained_bytes(file);
    for (const std::string& path : paths) rules.push_back(rule_for(path, *rule));
    if (!missed.cause.empty()) continue;
    missed.cause = fmt::format(
        "a file that '{}' matches by one name was read under the name {}, which it does not match",
        excerpt(rule->glob, 400), excerpt(join(paths, " or "), 400));
  }
  if (!rules.empty() && rules.size() <= kMostRules)
    missed.instead = if_valid(join(rules, ";") + ";" + summary.run.policy.text());
  return missed;
}

Assurances assurances_needed(const abi::Rule& rule, const std::vector<const FileSummary*>& files) {
  constexpr size_t kProbed = 8;
  if (!abi::rewrites(rule.strategy)) return {};
  const auto weight_of = [&](const FileSummary* file) {
    return abi::replaces_mappings(rule.strategy) ? file->mapped_bytes : file->read_calls;
  };
  const auto probed = std::span(files).first(std::min(kProbed, files.size()));
  uint64_t all = 0;
  std::array<uint64_t, kAssurances.size()> needing{};
  for (const FileSummary* file : probed) {
    const Assurances needed = needed_for(rule, *file);
    all += weight_of(file);
    for (size_t i = 0; i < needing.size(); ++i)
      needing[i] += needed.include(Assurances::only(i)) ? weight_of(file) : 0;
  }
  Assurances needed;
  for (size_t i = 0; i < needing.size(); ++i)
    needed |= needing[i] > all / 2 ? Assurances::only(i) : Assurances();
  return needed;
}

const FileSummary* find_changed_input(const Summary& summary, const Policy& policy) {
  const auto found = std::ranges::find_if(summary.files, [&](const FileSummary& file) {
    const abi::Rule* rule = policy.match(file);
    return file.modified_in_run && file.read_bytes + file.mapped_bytes > 0 && rule != nullptr &&
           abi::rewrites(rule->strategy) && file.size >= rule->min_size;
  });
  return found != summary.files.end() ? &*found : nullptr;
}

}  // namespace readshim
