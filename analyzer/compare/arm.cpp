#include "analyzer/compare/arm.h"

#include <algorithm>

namespace readshim {

bool Record::differs_from(const Record& baseline) const {
  return (output_differed && !baseline.output_differed) ||
         !std::ranges::includes(baseline.differing_files, differing_files);
}

std::string Record::failures_in_words() const {
  return fmt::format("{} of {}", failures, units::count(failures + successes, "run"));
}

bool Arm::bypasses_cache() const {
  return (profile && profile->direct_bytes > 0) ||
         (policy && std::ranges::any_of(policy->rules(), &abi::Rule::nocache));
}

std::optional<Spread> Arm::spread(const std::function<std::optional<double>(const Sample&)>& figure) const {
  std::vector<double> values;
  for (const Sample& sample : samples) {
    if (const auto value = figure(sample)) values.push_back(*value);
  }
  return spread_of(values);
}

std::optional<Spread> Arm::wall_seconds() const {
  return spread([](const Sample& sample) { return sample.usage.wall_seconds; });
}

std::optional<Spread> Arm::metric(size_t index) const {
  return spread([=](const Sample& sample) {
    return index < sample.metrics.size() ? std::optional(sample.metrics[index].value) : std::nullopt;
  });
}

std::optional<double> Arm::cpu_seconds_per_byte() const {
  double seconds = 0;
  uint64_t bytes = 0;
  for (const Sample& sample : samples) {
    seconds += sample.usage.cpu_seconds();
    bytes += sample.slice.value_or(ReadCounts{}).bytes;
  }
  // Each end of a slice is rounded by some 4 ms, and those errors add up as a random walk does.
  const bool is_exact =
      std::ranges::any_of(samples, [](const Sample& sample) { return sample.usage.unticked_seconds != 0; });
  const double error = (is_exact ? 0 : 0.004) * std::sqrt(2 * samples.size());
  return bytes > 0 && seconds > 20 * error ? std::optional(seconds / static_cast<double>(bytes))
                                           : std::nullopt;
}

std::optional<double> Arm::read_seconds_per_byte() const {
  uint64_t ns = 0;
  uint64_t bytes = 0;
  for (const Sample& sample : samples) {
    ns += sample.slice.value_or(ReadCounts{}).read_ns;
    bytes += sample.slice.value_or(ReadCounts{}).bytes;
  }
  return ns > 0 && bytes > 0 ? std::optional(units::ratio(ns, bytes) / 1e9) : std::nullopt;
}

std::optional<double> Arm::median(const std::function<std::optional<double>(const Usage&)>& figure) const {
  const auto found = spread([&](const Sample& sample) { return figure(sample.usage); });
  return found ? std::optional(found->median) : std::nullopt;
}

}  // namespace readshim
