// From paired runs to a speed-up and a verdict.
//
// Each round gives one ratio for each arm against the baseline run of that round, which cancels drift. The
// estimate is the trimmed mean of the ratios' logarithms, with Tukey and McLaughlin's t interval. The 5%
// chance of error is split evenly among the arms; within an arm, 2% goes to the early looks and 3% to the
// end.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

namespace readshim {

inline constexpr size_t kFewestRounds = 3;
inline constexpr size_t kMostRounds = 1000;
inline constexpr size_t kMostRuns = 100'000;  // that a user may ask for
// A speed-up that is surely within this of 1 is no difference.
inline constexpr double kDefaultMargin = 0.02;

struct Spread {
  double median = 0;
  double mean = 0;
  double p95 = 0;
};
// The values must not be empty.
double quantile_of(const std::vector<double>& sorted, double q);
std::optional<Spread> spread_of(std::vector<double> values);

struct Speedup {
  double estimate = 1;
  std::optional<double> low;  // none with too few rounds
  std::optional<double> high;

  // The arm's runs were cut short, so the estimate is only an upper bound.
  bool is_bound() const { return low == 0.0; }
};

enum class Verdict : uint8_t {
  baseline,
  faster,
  slower,
  no_difference,
  inconclusive,
  not_applied,
  changed_output,
  timed_out,
  out_of_memory,
  unsafe,
  less_work
};
inline constexpr auto kVerdictNames = std::to_array<std::string_view>(
    {"baseline", "faster", "slower", "no-difference", "inconclusive", "not-applied", "changed-output",
     "timed-out", "out-of-memory", "unsafe", "less-work"});
inline std::string_view name_of(Verdict verdict) { return kVerdictNames[static_cast<size_t>(verdict)]; }

// What the rounds showed of one arm against another.
struct Evidence {
  std::vector<double> ratios;  // positive, and above 1 where the arm did better
  size_t arms = 1;             // that share the chance of error
  double rounding = 0;  // how far a metric's printing, or an estimate, may have moved a ratio's logarithm
  std::optional<double> overall = {};  // of live slices: the ratio of all that was read, stalls included
  double scatter = 0;  // the standard deviation of a score's logarithm, pooled over all the race's arms
  double margin = kDefaultMargin;
  bool are_upper_bounds = false;  // the ratios, since the arm's runs were cut short
};

enum class Look : uint8_t { early, last };

std::optional<Speedup> estimate_speedup(const Evidence& evidence, Look look);
Verdict judge(const Speedup& speedup, double margin = kDefaultMargin);
// About how many rounds in all would give a verdict, if the estimate and the noise stayed as they are.
// Nothing if no number would, because the metric is printed too coarsely or an estimate is too rough.
std::optional<size_t> estimate_rounds_needed(const Evidence& evidence);

// Early looks come only after these numbers of rounds.
bool is_early_look(size_t rounds);
// At an early look: whether the arm is not worth more time, and whether its answer is already sharp.
bool has_clearly_lost(const Speedup& speedup);
bool is_settled(const Speedup& speedup, size_t rounds, double margin);
// Or at least sharp enough to act on: it has lost, or its gain is known to within a third.
bool is_enough_to_act_on(const Speedup& speedup, size_t rounds, double margin);

}  // namespace readshim
