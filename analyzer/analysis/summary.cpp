#include "analyzer/analysis/summary.h"

#include <algorithm>

#include "analyzer/base/units.h"

namespace readshim {

std::string Pattern::name() const {
  constexpr double kMostly = 0.7;
  if (reads() == 0) return "";
  if (units::ratio(sequential, reads()) >= kMostly) return "sequential";
  if (units::ratio(strided, reads()) >= kMostly) return "strided";
  return units::ratio(random, reads()) >= kMostly ? "random" : "mixed";
}

void Figures::add(const Figures& other) {
  for (const auto count :
       {&Figures::read_calls, &Figures::read_bytes, &Figures::rewritten_bytes, &Figures::changed_bytes,
        &Figures::direct_bytes, &Figures::own_direct_calls, &Figures::advice_applied, &Figures::failed_mmaps,
        &Figures::mapped_bytes, &Figures::prefaulted_bytes}) {
    this->*count += other.*count;
  }
  for (const auto count :
       {&Pattern::sequential, &Pattern::strided, &Pattern::random, &Pattern::page_aligned}) {
    pattern.*count += other.pattern.*count;
  }
  read_ns += other.read_ns;
  longest_read_ns = std::max(longest_read_ns, other.longest_read_ns);
  latency_ns.merge(other.latency_ns);
  request_bytes.merge(other.request_bytes);
  for (const auto& [op, count] : other.calls) calls[op] += count;
  for (const auto& [reason, count] : other.fallbacks) fallbacks[reason] += count;
  reread_bytes =
      reread_bytes && other.reread_bytes ? std::optional(*reread_bytes + *other.reread_bytes) : std::nullopt;
}

std::optional<double> Figures::throughput(double wall_seconds) const {
  if (!mapping_touched_bytes || wall_seconds <= 0) return std::nullopt;
  return units::ratio(read_bytes + *mapping_touched_bytes, wall_seconds);
}

std::optional<uint64_t> FileSummary::estimated_device_bytes() const {
  if (!resident_at_first_use || !resident_at_end) return std::nullopt;
  return direct_bytes + *resident_at_end - std::min(*resident_at_end, *resident_at_first_use);
}

bool Summary::complete() const {
  constexpr uint32_t kCutShort = abi::kGapSeccomp | abi::kGapSharedClone | abi::kGapTraceFull;
  return traced && dropped_calls == 0 && lost_children == 0 && unfinished_processes == 0 &&
         problems.empty() && untraced.empty() && (gaps & kCutShort) == 0;
}

bool Summary::has_material_unseen_bytes() const {
  const uint64_t unseen = unseen_bytes.value_or(0);
  return unseen >= 256 * units::kKiB && units::ratio(unseen, unseen + all_read_bytes) >= 0.05;
}

bool Summary::missed_reads() const {
  constexpr uint32_t kBlind =
      abi::kGapSeccomp | abi::kGapSharedClone | abi::kGapIoUring | abi::kGapAio | abi::kGapStdio;
  return has_material_unseen_bytes() || lost_calls > 0 || lost_children > 0 || !problems.empty() ||
         !untraced.empty() || (gaps & kBlind) != 0;
}

std::optional<double> Summary::read_amplification() const {
  if (!traced || filtered || !device_bytes || totals.touched_bytes.value_or(0) == 0) return std::nullopt;
  return units::ratio(*device_bytes, *totals.touched_bytes);
}

}  // namespace readshim
