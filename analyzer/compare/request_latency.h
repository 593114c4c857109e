// The latencies of a load's own requests, by the arm that was in force.
//
// Requests in one slice are not independent: one stall delays all that are queued. And a slice has too few
// for a high percentile. So rounds are joined into batches, each batch gives one percentile for each arm, and
// those are what is compared. An interval is widened to hold the figure of all the requests together, which
// has the rare stalls too.
#pragma once

#include "analyzer/compare/arm.h"

namespace readshim {

inline constexpr std::array<double, 3> kShownPercentiles{50, 95, 99};

// Gives each request to the slice that it lies within, and each sample its percentile as its score. Returns
// the share of requests that were left out because they outlasted their slice.
double assign_requests(std::vector<Request> requests, std::vector<Arm>& arms, double percentile);

std::vector<double> latencies_of(const Arm& arm);
// In seconds, with its interval. Nothing if the arm has no requests.
std::optional<Speedup> latency_at(const Arm& arm, double percentile);
// Above 1 where `arm` answered sooner.
Evidence latency_evidence(const Arm& arm, const Arm& rival, double percentile);

}  // namespace readshim
