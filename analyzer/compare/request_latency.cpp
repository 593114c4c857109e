#include "analyzer/compare/request_latency.h"

#include <algorithm>

#include "analyzer/base/lists.h"

namespace readshim {
namespace {

using Seconds = std::vector<double>;

double percentile_of(Seconds values, double percentile) {
  std::ranges::sort(values);
  return values.empty() ? 0 : quantile_of(values, percentile / 100);
}

// Each has enough requests for some to lie beyond the percentile. There are at most about 30, so that the
// longer a run is, the more of a slow swing lies within one.
std::vector<std::array<Seconds, 2>> batches_of(const Arm& arm, const Arm& rival, double percentile) {
  constexpr double kFewestBeyond = 5;
  constexpr size_t kMostBatches = 30;
  const size_t least_rounds = std::min(arm.samples.size(), rival.samples.size()) / kMostBatches;
  std::vector<std::array<Seconds, 2>> batches(1);
  size_t rounds = 0;
  for (const Sample& ours : arm.samples) {
    const auto theirs = std::ranges::lower_bound(rival.samples, ours.round, {}, &Sample::round);
    if (theirs == rival.samples.end() || theirs->round != ours.round) continue;
    auto& [first, second] = batches.back();
    append(first, ours.request_seconds);
    append(second, theirs->request_seconds);
    if (++rounds < least_rounds ||
        static_cast<double>(std::min(first.size(), second.size())) * (1 - percentile / 100) < kFewestBeyond)
      continue;
    batches.emplace_back();
    rounds = 0;
  }
  const std::array<Seconds, 2> rest = std::move(batches.back());
  batches.pop_back();
  if (batches.empty() && !rest[0].empty() && !rest[1].empty()) return {rest};
  for (size_t side = 0; side < rest.size() && !batches.empty(); ++side)
    append(batches.back()[side], rest[side]);
  return batches;
}

}  // namespace

// Near the end of a slice only quick requests would fit in. So those that start there are left out whether
// they fit or not.
double assign_requests(std::vector<Request> requests, std::vector<Arm>& arms, double percentile) {
  std::ranges::sort(requests, {}, &Request::from_ns);
  const double long_ns = percentile_of(
      map_to(requests,
             [](const Request& request) { return static_cast<double>(request.to_ns - request.from_ns); }),
      99);
  uint64_t begun = 0;
  uint64_t spanning = 0;
  for (Arm& arm : arms) {
    for (Sample& sample : arm.samples) {
      const uint64_t last_start =
          sample.to_realtime_ns -
          std::min(static_cast<uint64_t>(long_ns), (sample.to_realtime_ns - sample.from_realtime_ns) / 2);
      for (auto request = std::ranges::lower_bound(requests, sample.from_realtime_ns, {}, &Request::from_ns);
           request != requests.end() && request->from_ns < last_start; ++request, ++begun) {
        if (!request->has_latency) {
          ++arm.requests_without_latency;
        } else if (request->to_ns > sample.to_realtime_ns) {
          ++spanning;
        } else {
          sample.request_seconds.push_back(request->seconds);
        }
      }
      sample.score = percentile_of(sample.request_seconds, percentile);
    }
  }
  return units::ratio(spanning, begun);
}

std::vector<double> latencies_of(const Arm& arm) {
  Seconds all;
  for (const Sample& sample : arm.samples) append(all, sample.request_seconds);
  return all;
}

std::optional<Speedup> latency_at(const Arm& arm, double percentile) {
  Evidence evidence;
  for (const auto& [batch, same] : batches_of(arm, arm, percentile))
    evidence.ratios.push_back(percentile_of(batch, percentile));
  std::erase(evidence.ratios, 0);
  evidence.overall = percentile_of(latencies_of(arm), percentile);
  std::optional<Speedup> latency = estimate_speedup(evidence, Look::last);
  if (latency) latency->estimate = *evidence.overall;
  return latency;
}

Evidence latency_evidence(const Arm& arm, const Arm& rival, double percentile) {
  Evidence evidence;
  std::array<Seconds, 2> all;
  const auto ratio_of = [&](const std::array<Seconds, 2>& batch) {
    return units::ratio(percentile_of(batch[1], percentile), percentile_of(batch[0], percentile));
  };
  for (const std::array<Seconds, 2>& batch : batches_of(arm, rival, percentile)) {
    if (const double ratio = ratio_of(batch); ratio > 0) evidence.ratios.push_back(ratio);
    append(all[0], batch[0]);
    append(all[1], batch[1]);
  }
  if (const double overall = ratio_of(all); overall > 0) evidence.overall = overall;
  // A log that has whole milliseconds may have moved both percentiles by half of one.
  std::ranges::sort(all[0]);
  const double at = percentile_of(all[0], percentile);
  const auto [same, next] = std::equal_range(all[0].begin(), all[0].end(), at);
  if (next - same > 1 && same != all[0].begin() && at > 0)
    evidence.rounding = std::min(1.0, (at - *std::prev(same)) / at);
  return evidence;
}

}  // namespace readshim
