#include "analyzer/advice/patterns.h"

#include <algorithm>

#include "analyzer/advice/preread_use.h"
#include "analyzer/analysis/tally/file_tally.h"
#include "analyzer/base/text.h"
#include "analyzer/base/units.h"

namespace readshim {

using units::kKiB;
using units::ratio;

FileGroup::FileGroup(const Summary& summary, const std::function<bool(const FileSummary&)>& test) {
  for (const FileSummary& file : summary.files) {
    if (file.is_system || !test(file)) continue;
    files.push_back(&file);
    count += file.members;
  }
  sum = add_up(files);
}

std::string FileGroup::name() const {
  return shorten(printable(files.at(0)->path), 400) +
         (count > 1 ? " and " + units::count(count - 1, "other file") : "");
}

double mean_read(const Figures& figures) { return ratio(figures.read_bytes, figures.read_calls); }

bool was_warm(const FileSummary& file) {
  return file.size > 0 && file.resident_at_first_use && ratio(*file.resident_at_first_use, file.size) >= 0.8;
}

bool was_cold(const FileSummary& file) {
  return file.size > 0 && file.resident_at_first_use && ratio(*file.resident_at_first_use, file.size) < 0.5;
}

bool is_read_in_small_steps(const FileSummary& file) {
  return file.reads_each() >= 32 && mean_read(file) <= 16 * kKiB && file.pattern.name() == "sequential";
}

bool is_read_at_random(const FileSummary& file) {
  return file.reads_each() >= 32 && mean_read(file) <= 64 * kKiB && file.pattern.reads() > 0 &&
         ratio(file.pattern.sequential, file.pattern.reads()) < 0.7;
}

bool is_copied_in_kernel(const FileSummary& file) {
  uint64_t copies = 0;
  for (const auto& [op, calls] : file.calls)
    copies += op == abi::Op::sendfile || op == abi::Op::splice || op == abi::Op::copy_file_range ? calls : 0;
  return copies > file.read_calls / 2;
}

std::vector<std::string> suggest_policies(const Summary& summary, bool cold) {
  const Figures own = FileGroup(summary, [](auto&) { return true; }).sum;
  const auto matters = [&](const FileGroup& group) {
    return ratio(group.sum.read_calls, own.read_calls) >= 0.2;
  };
  std::vector<std::string> policies;
  if (matters(FileGroup(summary, is_read_in_small_steps)))
    policies = {"buffered:chunk=256K", "direct:chunk=1M"};
  if (cold && matters(FileGroup(summary, is_read_at_random))) policies.emplace_back("mmap:advice=random");
  if (own.own_direct_calls > 0) policies.emplace_back("buffered");
  if (own.mapped_bytes >= units::kMiB) {
    const bool has_hint =
        !FileGroup(summary, [](const FileSummary& file) {
           return file.hints.contains("MADV_RANDOM") || file.hints.contains("MADV_SEQUENTIAL");
         }).files.empty();
    if (has_hint) policies.emplace_back("native:advice=normal");
    const std::string pattern = own.mapping_pattern.name();
    if (pattern != "sequential") policies.emplace_back("native:advice=random");
    if (pattern == "sequential" || (!cold && pattern != "random"))
      policies.emplace_back("native:advice=sequential");
    if (cold) policies.emplace_back("native:advice=willneed");
  }
  if (!worth_loading(summary).files.empty()) policies.emplace_back(cold ? "preread:via=direct" : "preread");
  return policies;
}

}  // namespace readshim
