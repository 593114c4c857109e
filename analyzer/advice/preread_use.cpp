#include "analyzer/advice/preread_use.h"

#include <algorithm>

#include "analyzer/advice/rule_limits.h"
#include "analyzer/base/units.h"

namespace readshim {

using units::ratio;

FileSet preread_files(const Summary& summary) {
  return FileSet(summary, [](const FileSummary& file) { return abi::replaces_mappings(file.strategy); });
}

uint64_t kept_bytes(const Figures& figures) {
  return excess(figures.loaded_bytes + figures.reused_bytes, figures.restored_bytes);
}

double kept_share(const Figures& figures) {
  return ratio(kept_bytes(figures), figures.loaded_bytes + figures.reused_bytes + figures.declined_bytes);
}

uint64_t copied_work(const Summary& summary, uint64_t mapping_bytes) {
  if (summary.totals.loaded_bytes == 0) return 0;
  double served = 0;
  for (const FileSummary* file : preread_files(summary).files)
    served += kept_share(*file) * static_cast<double>(file->mapping_work());
  return static_cast<uint64_t>(ratio(served, summary.mapping_work()) * static_cast<double>(mapping_bytes));
}

FileSet worth_copying(const Summary& summary) {
  FileSet group(summary, [](const FileSummary& file) {
    return (file.mapped_read_only || file.mapped_private_writable) && !file.mapped_otherwise &&
           !file.modified_in_run && !abi::replaces_mappings(file.strategy) &&
           file.size >= abi::Rule{}.min_size && file.mapping_touched_bytes.value &&
           ratio(file.mapping_work(), file.mapped_bytes) >= 2.0 / 3;
  });
  const uint64_t mapped = group.sum.mapped_bytes;
  const bool is_worth =
      mapped >= 16 * units::kMiB && mapped <= summary.used.memory_bytes.value_or(UINT64_MAX) / 2;
  return is_worth ? group : FileSet(summary, [](auto&) { return false; });
}

std::optional<Policy> fit_to_mappings(const Policy& policy, const FileSet& group) {
  using Direct = abi::FileSystem::Direct;
  if (group.files.empty()) return std::nullopt;
  const auto& storage = group.files[0]->storage;
  const Direct direct = policy.rules()[0].via_direct && storage ? storage->allows.direct : Direct::real;
  if (direct == Direct::ignored) return std::nullopt;
  if (std::ranges::any_of(group.files, &FileSummary::modified_in_run)) return std::nullopt;
  return policy.with(assurances_needed(policy.rules()[0], group.files));
}

}  // namespace readshim
