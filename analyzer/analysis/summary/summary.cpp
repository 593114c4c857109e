#include "analyzer/analysis/summary/summary.h"

#include <algorithm>

#include "analyzer/base/units.h"

namespace readshim {
namespace {

// Mapped, and not counted as touched although it may have been.
uint64_t maybe_touched_bytes(const std::vector<FileSummary>& files) {
  uint64_t bytes = 0;
  for (const FileSummary& file : files) {
    if (has(file.touched_accuracy, Accuracy::lower))
      bytes += file.mapped_bytes - std::min(file.mapped_bytes, file.mapping_touched_bytes.value_or(0));
  }
  return bytes;
}

}  // namespace

void Pattern::add(const Pattern& other) {
  for (const auto count : {&Pattern::sequential, &Pattern::strided, &Pattern::random, &Pattern::page_aligned})
    this->*count += other.*count;
}

std::string Pattern::name() const {
  constexpr double kMostly = 0.7;
  if (reads() == 0) return "";
  if (units::ratio(sequential, reads()) >= kMostly) return "sequential";
  if (units::ratio(strided, reads()) >= kMostly) return "strided";
  return units::ratio(random, reads()) >= kMostly ? "random" : "mixed";
}

void ReadAheadFigures::add(const ReadAheadFigures& other) {
  std::ranges::transform(bytes, other.bytes, bytes.begin(), std::plus());
  started_bytes += other.started_bytes;
  depth = std::max(depth, other.depth);
}

uint64_t ReadAheadFigures::unused_bytes() const {
  return started_bytes -
         std::min(started_bytes, bytes_by(abi::Mechanism::io_uring) + bytes_by(abi::Mechanism::aio));
}

abi::Mechanism ReadAheadFigures::mechanism() const {
  using enum abi::Mechanism;
  return bytes_by(aio) > bytes_by(io_uring) ? aio : bytes_by(io_uring) > 0 ? io_uring : waited;
}

void Figures::add(const Figures& other) {
  for (const auto count :
       {&Figures::read_calls, &Figures::read_bytes, &Figures::rewritten_bytes, &Figures::changed_bytes,
        &Figures::changed_calls, &Figures::direct_bytes, &Figures::own_direct_calls, &Figures::advice_applied,
        &Figures::failed_mmaps, &Figures::mapped_bytes, &Figures::prefaulted_bytes, &Figures::loads,
        &Figures::loaded_bytes, &Figures::loaded_direct_bytes, &Figures::declined_bytes,
        &Figures::restored_bytes, &Figures::first_touches}) {
    this->*count += other.*count;
  }
  pattern.add(other.pattern);
  mapping_pattern.add(other.mapping_pattern);
  timed_bytes += other.timed_bytes;
  read_ahead.add(other.read_ahead);
  is_timed = is_timed && other.is_timed;
  read_ns += other.read_ns;
  load_ns += other.load_ns;
  longest_read_ns = std::max(longest_read_ns, other.longest_read_ns);
  latency_ns.merge(other.latency_ns);
  request_bytes.merge(other.request_bytes);
  for (const auto& [op, count] : other.calls) calls[op] += count;
  for (const auto& [reason, count] : other.fallbacks) fallbacks[reason] += count;
  for (const auto& [reason, bytes] : other.fallback_bytes) fallback_bytes[reason] += bytes;
  reread_bytes =
      reread_bytes && other.reread_bytes ? std::optional(*reread_bytes + *other.reread_bytes) : std::nullopt;
}

FileUse use_of(const Figures& figures, uint64_t files) {
  constexpr uint64_t kFewReads = 32;
  if (figures.mapping_touched_bytes.value_or(figures.mapped_bytes) + figures.prefaulted_bytes >
      figures.read_bytes)
    return FileUse::mapped;
  const auto opens = figures.calls.find(abi::Op::open);
  if (figures.read_calls < kFewReads * std::max(files, opens != figures.calls.end() ? opens->second : 0))
    return FileUse::brief;
  return figures.pattern.name() == "sequential" ? FileUse::scanned : FileUse::scattered;
}

std::optional<uint64_t> FileSummary::estimated_device_bytes() const {
  if (!resident_at_first_use || !resident_at_end || is_cut_to_window || was_capped || modified_in_run)
    return std::nullopt;
  return direct_bytes + loaded_direct_bytes + read_ahead.unused_bytes() + *resident_at_end -
         std::min(*resident_at_end, *resident_at_first_use);
}

bool Summary::complete() const {
  constexpr uint32_t kCutShort = abi::kGapSeccomp | abi::kGapSharedClone | abi::kGapTraceFull |
                                 abi::kGapUnnamedFiles | abi::kGapPolledRing | abi::kGapForeignCalls;
  return traced && dropped_calls == 0 && lost_children == 0 && unfinished_processes == 0 &&
         problems.empty() && untraced.empty() && (gaps & kCutShort) == 0;
}

bool Summary::has_material_unseen_bytes() const {
  const uint64_t unseen = unseen_bytes.value_or(0);
  return unseen >= 256 * units::kKiB && units::ratio(unseen, unseen + all_read_bytes) >= 0.05;
}

bool Summary::has_untraced_program() const {
  return !std::ranges::all_of(untraced, &UntracedProgram::is_small_helper);
}

const FileSummary* Summary::idle_file_beside_liburing() const {
  if ((gaps & abi::kGapLiburingLoaded) == 0) return nullptr;
  const auto idle = std::ranges::find_if(files, [](const FileSummary& file) {
    return !file.is_system && file.size_each() >= 64 * units::kKiB && file.read_calls == 0 &&
           file.mapped_bytes == 0;
  });
  return idle != files.end() ? &*idle : nullptr;
}

bool Summary::reads_asynchronously() const {
  return (gaps & (abi::kGapIoUring | abi::kGapAio | abi::kGapPolledRing)) != 0 ||
         idle_file_beside_liburing() != nullptr;
}

bool Summary::missed_reads() const {
  constexpr uint32_t kBlind =
      abi::kGapSeccomp | abi::kGapSharedClone | abi::kGapStdio | abi::kGapForeignCalls;
  return has_material_unseen_bytes() || reads_asynchronously() || lost_calls > 0 || lost_children > 0 ||
         !problems.empty() || has_untraced_program() || (gaps & kBlind) != 0;
}

bool Summary::missed_much() const {
  return !traced || has_material_unseen_bytes() || reads_asynchronously() ||
         (missed_reads() && !unseen_bytes);
}

std::optional<double> Summary::throughput(const Figures& figures) const {
  if (!figures.mapping_touched_bytes || wall_seconds <= 0 || !throughput_is_known) return std::nullopt;
  if (!is_cut_by_hand || *figures.mapping_touched_bytes == 0)
    return units::ratio(figures.read_bytes + *figures.mapping_touched_bytes, wall_seconds);
  // Touched pages are counted for the whole run, and only their first touches have a time.
  if (touch_source == TouchSource::none) return std::nullopt;
  return (static_cast<double>(figures.read_bytes) + figures.timed_bytes) / wall_seconds;
}

Accuracy Summary::throughput_accuracy() const {
  if (is_cut_by_hand && totals.mapping_touched_bytes > totals.read_bytes / 100) return Accuracy::estimate;
  // Read bytes are exact, so only mappings bring an error, and one that is small in the sum is not worth a
  // word.
  const uint64_t work = totals.read_bytes + totals.mapping_touched_bytes.value_or(0);
  uint64_t too_high = 0;
  for (const FileSummary& file : files) {
    if (has(file.touched_accuracy, Accuracy::upper)) too_high += file.mapping_touched_bytes.value_or(0);
  }
  Accuracy accuracy = too_high > work / 100 ? Accuracy::upper : Accuracy::exact;
  if (missed_reads() || maybe_touched_bytes(files) > work / 100) accuracy |= Accuracy::lower;
  return accuracy;
}

std::optional<double> Summary::read_amplification() const {
  const uint64_t touched = totals.touched_bytes.value_or(0);
  // Whatever was used and not counted would pass for bytes that were fetched in vain.
  if (!traced || filtered || timeless_reads > 0 || !device_bytes || touched == 0 || missed_reads() ||
      maybe_touched_bytes(files) > touched / 2)
    return std::nullopt;
  return units::ratio(*device_bytes, touched);
}

}  // namespace readshim
