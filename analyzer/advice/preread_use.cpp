#include "analyzer/advice/preread_use.h"

#include <algorithm>

#include "analyzer/advice/effect.h"
#include "analyzer/advice/rule_limits.h"
#include "analyzer/base/units.h"

namespace readshim {

using units::ratio;

FileGroup preread_files(const Summary& summary) {
  return {summary, [](const FileSummary& file) { return file.strategy == abi::StrategyId::preread; }};
}

uint64_t kept_bytes(const Figures& figures) {
  return figures.loaded_bytes - std::min(figures.loaded_bytes, figures.restored_bytes);
}

double kept_share(const Figures& figures) {
  return ratio(kept_bytes(figures), figures.loaded_bytes + figures.declined_bytes);
}

uint64_t loaded_work(const Summary& summary, uint64_t mapping_bytes) {
  if (summary.totals.loaded_bytes == 0) return 0;
  double served = 0;
  for (const FileSummary* file : preread_files(summary).files)
    served += kept_share(*file) * static_cast<double>(mapping_work(*file));
  return static_cast<uint64_t>(ratio(served, mapping_work(summary)) * static_cast<double>(mapping_bytes));
}

FileGroup worth_loading(const Summary& summary) {
  FileGroup group(summary, [](const FileSummary& file) {
    return file.mapped_read_only && !file.mapped_otherwise && !file.modified_in_run &&
           file.strategy != abi::StrategyId::preread && file.size >= abi::Rule{}.min_size &&
           file.mapping_touched_bytes && ratio(mapping_work(file), file.mapped_bytes) >= 2.0 / 3;
  });
  const uint64_t mapped = group.sum.mapped_bytes;
  const bool is_worth = mapped >= 16 * units::kMiB && mapped <= summary.memory_bytes.value_or(UINT64_MAX) / 2;
  return is_worth ? group : FileGroup(summary, [](auto&) { return false; });
}

std::optional<Policy> fit_to_mappings(const Policy& policy, const FileGroup& group) {
  using Direct = abi::FileSystem::Direct;
  if (group.files.empty()) return std::nullopt;
  const auto& storage = group.files[0]->storage;
  const Direct direct = policy.rules()[0].via_direct && storage ? storage->allows.direct : Direct::real;
  if (direct == Direct::ignored) return std::nullopt;
  if (std::ranges::any_of(group.files, &FileSummary::modified_in_run)) return std::nullopt;
  return policy.with(assurances_needed(policy.rules()[0], group.files));
}

}  // namespace readshim
