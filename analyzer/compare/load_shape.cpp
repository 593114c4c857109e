#include <fmt/format.h>

#include <algorithm>

#include "analyzer/base/units.h"
#include "analyzer/compare/comparison.h"

namespace readshim {
namespace {

bool has_enough_slices(const Comparison& comparison) {
  constexpr size_t kFewest = 8;
  return comparison.workload.score == Score::read_throughput &&
         comparison.baseline().samples.size() >= kFewest;
}

}  // namespace

std::string why_load_is_unsteady(const Comparison& comparison) {
  if (!has_enough_slices(comparison)) return "";
  std::vector<double> rates;
  // A short slice can be lost to one turn of another process, so those are judged five at a time.
  const std::vector<Sample>& samples = comparison.baseline().samples;
  const size_t together = comparison.side_effects.shortened_slice_seconds ? 5 : 1;
  rates.resize(samples.size() / together);
  for (size_t i = 0; i < rates.size() * together; ++i)
    rates[i / together] += samples[i].score / static_cast<double>(together);
  std::ranges::sort(rates);
  const size_t tenth = rates.size() / 10;
  const double low = rates[tenth];
  const double high = rates[rates.size() - 1 - tenth];
  if (high < 3 * low) return "";
  return fmt::format("with no rewrite, a tenth of the slices read {} or less, and a tenth {} or more",
                     units::rate(low), units::rate(high));
}

std::string why_load_sets_the_pace(const Comparison& comparison) {
  if (!has_enough_slices(comparison) || comparison.has_uncounted_processes()) return "";
  const Arm& baseline = comparison.baseline();
  double cpu_seconds = 0;
  double seconds = 0;
  uint64_t device_bytes = 0;
  uint64_t bytes = 0;
  for (const Sample& sample : baseline.samples) {
    cpu_seconds += sample.usage.cpu_seconds();
    seconds += sample.usage.wall_seconds;
    device_bytes += sample.usage.device_bytes;
    bytes += sample.slice.value_or(ReadCounts{}).bytes;
  }
  const auto keeps_the_rate = [](const Arm& arm) {
    return arm.speedup && !arm.is_baseline() && arm.verdict != Verdict::faster &&
           arm.verdict != Verdict::slower;
  };
  if (std::ranges::none_of(comparison.arms, keeps_the_rate)) return "";
  // Under a load that waits, either the server or the load is at work at any moment, unless the disk is.
  const double cores = units::ratio(cpu_seconds, seconds) + comparison.side_effects.load_cores;
  if (cores < 0.4 && comparison.knows_device_bytes() && device_bytes <= bytes / 100)
    return fmt::format("the server and the load together used only {} of one core", units::percent(cores));
  for (const Arm& arm : comparison.arms) {
    if (!keeps_the_rate(arm)) continue;
    const Speedup speedup = arm.speedup.value_or(Speedup{});
    const double gain =
        units::ratio(baseline.cpu_seconds_per_byte().value_or(0), arm.cpu_seconds_per_byte().value_or(0));
    if (gain > 1.15 * speedup.high.value_or(INFINITY) ||
        (gain > 0 && gain < speedup.low.value_or(0) / 1.15)) {
      return fmt::format("{} read at the same rate for {} of the CPU time", arm.label(),
                         units::percent(1 / gain));
    }
  }
  return "";
}

}  // namespace readshim
