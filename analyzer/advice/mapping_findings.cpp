// Findings about how the program uses its mappings.
#include "analyzer/advice/findings.h"

namespace readshim {
namespace {

using units::bytes;
using units::kMiB;
using Id = FindingId;

void mapped_not_touched(const Summary& summary, Findings& findings) {
  const auto is_sparse = [](const FileSummary& file) {
    const Amount& touched = file.mapping_touched_bytes;
    return file.loaded_bytes == 0 && !touched.may_be_low() &&
           touched.value_or(UINT64_MAX) < file.mapped_bytes / 10;
  };
  const FileSet group(summary, is_sparse);
  if (group.sum.mapped_bytes < 16 * kMiB) return;
  findings.add(
      Id::mapped_not_touched,
      "{} of {} is mapped, but {} was touched. A throughput worked out from the mapped size would be false.",
      bytes(group.sum.mapped_bytes), group.name(), group.sum.mapping_touched_bytes.in_words(bytes));
}

void use_of_copies(const Summary& summary, Findings& findings) {
  const FileSet group(summary, [](const FileSummary& file) { return file.loaded_bytes > 0; });
  if (group.files.empty()) return;
  const std::string start =
      fmt::format("preread loaded {} of {}", bytes(group.sum.loaded_bytes), group.name());
  const Amount& touched = group.sum.mapping_touched_bytes;
  if (summary.run.touch == abi::TouchMode::bound) {
    findings.add(
        Id::loaded_use_unknown,
        "{}. Every page of a copy is present, so only --touch exact can tell how much of it is used.", start);
    findings.back().command = run_line(summary, {"--io", summary.run.policy.spelling(), "--touch", "exact"});
  } else if (!touched.may_be_low() && touched.value_or(UINT64_MAX) < group.sum.mapped_bytes / 2) {
    findings.add(Id::loaded_not_touched,
                 "{}, but only {} was touched. The rest cost time and memory for nothing.", start,
                 touched.in_words(bytes));
  }
}

}  // namespace

void find_mapping_use(const Summary& summary, Findings& findings) {
  mapped_not_touched(summary, findings);
  use_of_copies(summary, findings);
}

}  // namespace readshim
