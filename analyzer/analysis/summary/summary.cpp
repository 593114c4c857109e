#include "analyzer/analysis/summary/summary.h"

#include <algorithm>

#include "analyzer/base/text.h"

namespace readshim {
namespace {

// Mapped, and not counted as touched although it may have been.
uint64_t maybe_touched_bytes(const std::vector<FileSummary>& files) {
  uint64_t bytes = 0;
  for (const FileSummary& file : files) {
    if (file.touched_bytes.may_be_low())
      bytes += excess(file.mapped_bytes, file.mapping_touched_bytes.value_or(0));
  }
  return bytes;
}

}  // namespace

Quantity Phase::throughput() const {
  const auto read = static_cast<double>(read_bytes);
  return {(read + touched_bytes) / seconds(),
          touched_bytes > read / 100 ? Accuracy::estimate : Accuracy::exact};
}

const Group* Summary::group_named(const std::string& name) const {
  const auto found = std::ranges::find(groups, name, &Group::name);
  return found != groups.end() ? &*found : nullptr;
}

uint64_t Summary::mapping_work() const {
  uint64_t bytes = 0;
  for (const FileSummary& file : files) bytes += file.is_system ? 0 : file.mapping_work();
  return bytes;
}

MappingWork Summary::scoped_mapping_work() const {
  // Where pages were not counted, all that is mapped stands in for them.
  const Amount touched = FileSet(*this).sum.mapping_touched_bytes;
  MappingWork work{mapping_work(), 0, touched.value ? touched.accuracy : Accuracy::upper};
  for (const FileSummary& file : files) work.in_scope += file.is_system ? 0 : mapping_work_in_scope(file);
  return work;
}

uint64_t Summary::mapping_work_in_scope(const Figures& figures) const {
  if (run.attachment && !scope.is_cut_by_hand)
    return excess(figures.mapping_work(), figures.present_before_bytes);
  if (!scope.is_under_load() || touch_timing.source == TouchTiming::Source::none)
    return figures.mapping_work();
  return std::min(figures.mapping_work(), static_cast<uint64_t>(figures.timed_bytes));
}

const char* Summary::stretch_in_words() const {
  const bool has_no_load =
      std::ranges::count(run.options, "--ready") > std::ranges::count(run.options, "--load");
  return run.attachment ? "while attached" : has_no_load ? "until it was ready" : "under the load";
}

std::optional<double> Summary::bytes_per_second(const Figures& figures) const {
  const std::optional<uint64_t>& touched = figures.mapping_touched_bytes.value;
  if (!touched || wall_seconds <= 0 || !is_timed()) return std::nullopt;
  if (!scope.window || *touched == 0) return units::ratio(figures.read_bytes + *touched, wall_seconds);
  // Touched pages are counted for the whole run, and only their first touches have a time.
  if (touch_timing.source == TouchTiming::Source::none && *touched > figures.read_bytes / 100)
    return std::nullopt;
  return (static_cast<double>(figures.read_bytes) + figures.timed_bytes) / wall_seconds;
}

Quantity Summary::throughput() const {
  Quantity rate = bytes_per_second(totals);
  // Read bytes are exact, so only mappings bring an error, and one that is small in the sum is not worth a
  // word.
  const uint64_t touched = totals.mapping_touched_bytes.value_or(0);
  const uint64_t in_scope = std::min(touched, mapping_work_in_scope(totals));
  const uint64_t small = (totals.read_bytes + in_scope) / 100;
  uint64_t too_high = 0;
  for (const FileSummary& file : files)
    too_high += file.touched_bytes.may_be_high() ? file.mapping_touched_bytes.value_or(0) : 0;
  if (std::min(too_high, in_scope) > small) rate.doubt(Accuracy::upper);
  if (touched - in_scope > small) rate.doubt(Accuracy::lower);
  if (!coverage.saw(Seen::all) || maybe_touched_bytes(files) > small) rate.doubt(Accuracy::lower);
  if (scope.is_cut_by_hand && touched > totals.read_bytes / 100) rate.doubt(Accuracy::estimate);
  return rate;
}

std::optional<TimeEstimate> Summary::estimated_time() const {
  const std::optional<Usage> own = used.usage_without_eviction();
  if (!used.device.is_estimated() || !own || !used.device_bytes || may_have_stayed_cached())
    return std::nullopt;
  return estimate_time(used.device, *own);
}

bool Summary::was_cold() const {
  double work = 0;
  double touched = 0;
  double uncached = 0;
  for (const FileSummary& file : files) {
    if (file.is_system) continue;
    work += static_cast<double>(file.work());
    touched += static_cast<double>(file.touched_bytes.value_or(file.mapped_bytes));
    uncached += static_cast<double>(file.work()) *
                units::ratio(excess(file.size, file.resident_at_first_use.value_or(file.size)), file.size);
  }
  // The part of a large file that is in use may be cached although most of the file is not.
  if (const auto fetched = used.device_bytes)
    return static_cast<double>(*fetched) > std::max(touched / 10, 256.0 * units::kKiB) &&
           uncached > work / 10;
  return uncached > work / 2;
}

std::optional<uint64_t> Summary::read_ahead_of(const FileSummary& file) const {
  if (used.device.read_ahead_bytes) return used.device.read_ahead_bytes;
  return file.storage ? file.storage->read_ahead_bytes : std::nullopt;
}

Quantity Summary::read_amplification() const {
  // Whatever was used and not counted would pass for bytes that were fetched in vain.
  if (scope.filtered || coverage.of_reads() != Accuracy::exact ||
      maybe_touched_bytes(files) > totals.touched_bytes.value_or(0) / 2)
    return {};
  return used.device_bytes / totals.touched_bytes;
}

FileSet::FileSet(const Summary& summary, const std::function<bool(const FileSummary&)>& test) {
  for (const FileSummary& file : summary.files) {
    if (file.is_system || (test && !test(file))) continue;
    files.push_back(&file);
    count += file.members;
    size += file.work() > 0 ? file.size : 0;
  }
  sum = add_up(files);
}

std::string FileSet::name() const { return name_files(files.at(0)->path, count); }

}  // namespace readshim
