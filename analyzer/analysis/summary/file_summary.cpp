#include "analyzer/analysis/summary/file_summary.h"

namespace readshim {

std::optional<uint64_t> FileSummary::estimated_device_bytes() const {
  if (!resident_at_first_use || !resident_at_end || is_cut_to_window || was_capped || modified_in_run)
    return std::nullopt;
  return direct_bytes + loaded_direct_bytes + read_ahead.unused_bytes() +
         excess(*resident_at_end, *resident_at_first_use);
}

bool FileSummary::is_copied_in_kernel() const {
  uint64_t copies = 0;
  for (const auto& [op, count] : calls)
    copies += op == abi::Op::sendfile || op == abi::Op::splice || op == abi::Op::copy_file_range ? count : 0;
  return copies > read_calls / 2;
}

bool FileSummary::was_advised(abi::Advice advice) const {
  if (policy_advice.any()) return policy_advice[static_cast<size_t>(advice)];
  if (!is_mapped()) return descriptor_hint == advice;
  return (advice == abi::Advice::random ? advised_random_bytes : advised_sequential_bytes) > mapped_bytes / 2;
}

Figures add_up(const std::vector<const FileSummary*>& files) {
  Figures sum;
  uint64_t unmeasured = 0;
  uint64_t without_bound = 0;
  const auto measured = [](const Amount& bytes) { return Amount(bytes.value_or(0), bytes.accuracy); };
  for (const FileSummary* file : files) {
    sum.add(*file);
    sum.touched_bytes = sum.touched_bytes + measured(file->touched_bytes);
    sum.mapping_touched_bytes = sum.mapping_touched_bytes + measured(file->mapping_touched_bytes);
    if (!file->mapping_touched_bytes.value) unmeasured += file->mapped_bytes;
    if (!file->touched_bytes.value) without_bound += file->mapped_bytes;
  }
  // A lower bound can leave out any amount, but an estimate cannot.
  if (sum.touched_bytes.accuracy == Accuracy::estimate) without_bound = unmeasured;
  if (unmeasured > sum.touched_bytes.value) sum.mapping_touched_bytes.value.reset();
  if (without_bound > sum.touched_bytes.value) sum.touched_bytes.value.reset();
  return sum;
}

}  // namespace readshim
