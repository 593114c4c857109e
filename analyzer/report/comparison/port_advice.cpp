#include <fmt/format.h>

#include <algorithm>

#include "analyzer/base/units.h"
#include "analyzer/report/comparison/explanation.h"

namespace readshim {
namespace {

using units::bytes;

std::string way_of_reading(const abi::Rule& rule) {
  switch (rule.strategy) {
    case abi::StrategyId::mmap:
      return fmt::format("map each file{}{}, keep it mapped, and use the bytes in place of read calls",
                         rule.window != 0 ? " in pieces of " + bytes(rule.window) : " once",
                         rule.populate ? " with MAP_POPULATE" : "");
    case abi::StrategyId::direct:
      return rule.chunk == 0 ? "open each file with O_DIRECT, and read it into aligned buffers"
                             : fmt::format("open each file with O_DIRECT, and keep {} of {} in flight",
                                           units::count(rule.depth, "read"), bytes(rule.chunk));
    case abi::StrategyId::buffered:
      return rule.chunk != 0 ? fmt::format("read through a buffer of {}", bytes(rule.chunk))
             : rule.nocache  ? "drop what has been read with POSIX_FADV_DONTNEED"
                             : "open each file without O_DIRECT";
    case abi::StrategyId::preread:
      return fmt::format("read each file into memory{}, in place of mapping it",
                         rule.via_direct ? " with O_DIRECT" : "");
    case abi::StrategyId::native:
      return "keep the calls as they are";
    default:
      return fmt::format("read each file by {}", abi::traits_of(rule.strategy).help);
  }
}

// Of an arm that has won by copying from a mapping. 0 if there is none, or if its reads also waited for a
// device.
double read_share_of_cpu(const Comparison& comparison) {
  constexpr double kFewFaults = 10;
  const Arm* winner = comparison.winner();
  if (winner == nullptr || !winner->policy || !winner->policy->reads_from(abi::Source::mapping) ||
      comparison.plan.conditions.reaches_device() ||
      winner->median([](const Usage& usage) { return static_cast<double>(usage.major_faults); }) > kFewFaults)
    return 0;
  // On standby the reads of all slices are timed, which is better than the one slice of a profile.
  const auto in_reads = winner->read_seconds_per_byte();
  const auto in_all = winner->cpu_seconds_per_byte();
  return in_reads && in_all ? std::min(1.0, units::ratio(*in_reads, *in_all))
                            : winner->profile.value_or(Profile{}).read_share_of_cpu;
}

}  // namespace

// A replay sees only the copy. Lucene's own mapping also saves the JVM's way into C and Lucene's buffer,
// which grow with the copy. docs/performance.md has the measurements behind the factor.
std::string what_a_port_would_add(const Comparison& comparison) {
  constexpr double kSavedForEachSecondInReads = 3.5;
  constexpr double kMostSaved = 0.5;
  const Engine engine = comparison.baseline().profile.value_or(Profile{}).engine;
  const double share = read_share_of_cpu(comparison);
  if ((engine != Engine::lucene && engine != Engine::opensearch) || share <= 0)
    return "The mmap rewrite still copies each read, so a port to real zero-copy mmap may gain more; "
           "readshim replay estimates how much.";
  return fmt::format(
      "The mmap rewrite still copies each read, in {} of the CPU time, and the JVM still calls into C for "
      "it. Lucene's own mapping does neither, so by a rough estimate it would save another {:.0f}% of the "
      "CPU time.",
      units::percent(share), 100 * std::min(kMostSaved, kSavedForEachSecondInReads * share));
}

std::string port_advice(const abi::Rule& rule, bool program_maps_them) {
  std::string text = way_of_reading(rule);
  if (rule.advice != abi::Advice::unset) {
    std::string advice(abi::kAdviceNames[static_cast<size_t>(rule.advice)]);
    std::ranges::transform(advice, advice.begin(), [](unsigned char c) { return std::toupper(c); });
    text += program_maps_them || abi::reads_from(rule.strategy, abi::Source::mapping)
                ? fmt::format("; call madvise with MADV_{} on each mapping", advice)
                : fmt::format("; call posix_fadvise with POSIX_FADV_{} after each open", advice);
  }
  if (rule.no_prefetch) text += "; leave out MAP_POPULATE, MADV_POPULATE_READ, WILLNEED hints and readahead";
  if (abi::rewrites(rule.strategy) && rule.min_size > 0)
    text += fmt::format("; leave files under {} as they are", bytes(rule.min_size));
  text[0] = static_cast<char>(std::toupper(text[0]));
  return text + ".";
}

}  // namespace readshim
