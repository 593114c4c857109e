#include "analyzer/replay/call_costs.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <map>

#include "analyzer/base/machine.h"
#include "analyzer/base/progress.h"
#include "analyzer/compare/statistics.h"

namespace readshim {
namespace {

template <class Work>
double seconds_for_each(const Work& work) {
  constexpr size_t kBurst = 400;
  const Stopwatch watch;
  for (size_t i = 0; i < kBurst; ++i) work(i);
  return watch.seconds() / kBurst;
}

}  // namespace

CallCosts measure_call_costs(const File& file) {
  // Lookups in a small tree stand in for the program: they have many branches, and take under a microsecond.
  constexpr size_t kKeys = 256, kLookups = 16;
  std::vector<std::string> keys;
  std::map<std::string, size_t> tree;
  for (size_t i = 0; i < kKeys; ++i) tree[keys.emplace_back(std::to_string(i * 7919))] = i;
  volatile size_t kept = 0;
  const auto compute = [&](size_t turn) {
    for (size_t i = 0; i < kLookups; ++i) kept = tree.at(keys[(turn * kLookups + i) % kKeys]);
  };
  std::array<char, 4096> page{};
  const auto call = [&](size_t /*turn*/) { kept = pread(file.fd(), page.data(), page.size(), 0); };
  std::vector<double> aftermaths;
  std::vector<double> clocks;
  for (int round = 0; round < 21; ++round) {
    const double apart = seconds_for_each(call) + seconds_for_each(compute);
    aftermaths.push_back(seconds_for_each([&](size_t turn) { call(turn), compute(turn); }) - apart);
    // Most of logging is two readings of the clock.
    clocks.push_back(seconds_for_each([&](size_t /*turn*/) { kept = monotonic_ns() + realtime_ns(); }));
  }
  return {std::max(0.0, spread_of(aftermaths).value_or(Spread{}).median),
          spread_of(clocks).value_or(Spread{}).median};
}

}  // namespace readshim
