// From paired runs to a speed-up and a verdict.
//
// Each round gives one ratio for each arm against the baseline run of that round, which cancels drift. The
// estimate is the trimmed mean of the ratios' logarithms, with Tukey and McLaughlin's t interval. The 5%
// chance of error is split evenly among the arms; within an arm, 2% goes to the early looks and 3% to the
// end.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

namespace readshim {

inline constexpr size_t kFewestRounds = 3;
inline constexpr size_t kMostRounds = 1000;

struct Spread {
  double median = 0;
  double mean = 0;
  double p95 = 0;
};
std::optional<Spread> spread_of(std::vector<double> values);

struct Speedup {
  double estimate = 1;
  std::optional<double> low;  // none with too few rounds
  std::optional<double> high;
};

enum class Verdict : uint8_t {
  baseline,
  faster,
  slower,
  no_difference,
  inconclusive,
  not_applied,
  changed_output
};
const char* name_of(Verdict verdict);

enum class Look : uint8_t { early, last };

// `ratios` are positive, and above 1 where the arm did better.
std::optional<Speedup> estimate_speedup(const std::vector<double>& ratios, size_t arms, Look look);
Verdict judge(const Speedup& speedup);

// Early looks come only after these numbers of rounds.
bool is_early_look(size_t rounds);
// At an early look: whether the arm is not worth more time, and whether its answer is already sharp.
bool has_clearly_lost(const Speedup& speedup);
bool is_settled(const Speedup& speedup, size_t rounds);

}  // namespace readshim
