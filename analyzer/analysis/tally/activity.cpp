#include "analyzer/analysis/tally/activity.h"

#include <algorithm>
#include <utility>

namespace readshim {

Activity::Bin& Activity::bin_at(double ns) {
  ns = std::clamp(ns, 0.0, 1e18);
  for (; ns * bins_per_ns_ >= kBins; bins_per_ns_ /= 2) {
    for (size_t i = 1; i < kBins; ++i) {
      const Bin bin = std::exchange(bins_[i], {});
      bins_[i / 2].read_bytes += bin.read_bytes;
      bins_[i / 2].short_read_ns += bin.short_read_ns;
      bins_[i / 2].has_long_read = bins_[i / 2].has_long_read || bin.has_long_read;
      bins_[i / 2].touched_bytes += bin.touched_bytes;
      bins_[i / 2].carried_bytes += bin.carried_bytes;
    }
  }
  return bins_[static_cast<size_t>(ns * bins_per_ns_)];
}

Activity::Bin& Activity::spread(double start_ns, double duration_ns, double bytes) {
  const Bin* last = &bin_at(start_ns + duration_ns);
  Bin* first = &bin_at(start_ns);
  for (Bin* bin = first + 1; bin <= last; ++bin)
    bin->carried_bytes += bytes / static_cast<double>(last - first + 1);
  return *first;
}

void Activity::add_long_read(double start_ns, double duration_ns, uint64_t bytes) {
  Bin& first = spread(start_ns, duration_ns, static_cast<double>(bytes));
  first.read_bytes += bytes;
  for (Bin *bin = &first, *last = &bin_at(start_ns + duration_ns); bin <= last; ++bin)
    bin->has_long_read = true;
}

double Activity::reading_seconds() const {
  const double width_ns = 1 / bins_per_ns_;
  double ns = 0;
  double carried_ns = 0;  // that may have fallen into this bin
  for (const Bin& bin : bins_) {
    const double most_ns = bin.short_read_ns + carried_ns;
    ns += bin.has_long_read ? width_ns : std::min(most_ns, width_ns);
    carried_ns = bin.has_long_read || most_ns > width_ns ? bin.short_read_ns : 0;
  }
  return ns / 1e9;
}

Phase Activity::phase_of(size_t first, size_t end, double least_bytes, Window run) const {
  while (first + 1 < end && bins_[first].bytes() < least_bytes) ++first;
  while (first + 1 < end && bins_[end - 1].bytes() < least_bytes) --end;
  Phase phase{{std::max(run.from_ns, static_cast<double>(first) / bins_per_ns_),
               std::min(run.to_ns, static_cast<double>(end) / bins_per_ns_)}};
  for (size_t i = first; i < end; ++i) {
    phase.read_bytes += bins_[i].read_bytes;
    phase.touched_bytes += bins_[i].touched_bytes;
  }
  return phase;
}

std::vector<Phase> Activity::phases(Window run) const {
  constexpr size_t kSteps = 100;
  constexpr size_t kLongestLull = 2;  // in steps
  constexpr double kBusy = 0.2;       // of the whole run's mean rate
  const auto place_of = [&](double ns) { return std::clamp<double>(ns * bins_per_ns_, 0, kBins); };
  const auto begin = static_cast<size_t>(place_of(run.from_ns));
  const auto end = static_cast<size_t>(std::ceil(place_of(run.to_ns)));
  const auto bytes_in = [&](size_t from, size_t to) {
    double bytes = 0;
    for (size_t i = from; i < to; ++i) bytes += bins_[i].bytes();
    return bytes;
  };
  if (begin >= end || bytes_in(begin, end) <= 0) return {};
  const double least_bytes = kBusy * bytes_in(begin, end) / static_cast<double>(end - begin);
  const size_t step = (end - begin + kSteps - 1) / kSteps;
  std::vector<std::pair<size_t, size_t>> stretches;
  for (size_t at = begin; at < end; at += step) {
    const size_t next = std::min(at + step, end);
    if (bytes_in(at, next) < least_bytes * static_cast<double>(next - at)) continue;
    if (stretches.empty() || at > stretches.back().second + kLongestLull * step)
      stretches.emplace_back(at, next);
    stretches.back().second = next;
  }
  std::vector<Phase> phases;
  for (const auto& [from, to] : stretches) {
    if (bytes_in(from, to) >= bytes_in(begin, end) / 20)
      phases.push_back(phase_of(from, to, least_bytes, run));
  }
  std::erase_if(phases, [](const Phase& phase) { return phase.seconds() <= 0; });
  return phases;
}

}  // namespace readshim
