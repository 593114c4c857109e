#include "analyzer/replay/call_costs.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdio>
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
  // This stands in for the program. It takes under a microsecond, but has many branches and runs through much
  // code, which competes with the kernel's for the processor's smallest caches.
  constexpr size_t kKeys = 256, kLookups = 4;
  std::vector<std::string> keys;
  std::map<std::string, size_t> tree;
  for (size_t i = 0; i < kKeys; ++i) tree[keys.emplace_back(std::to_string(i * 7919))] = i;
  volatile size_t kept = 0;
  const auto compute = [&](size_t turn) {
    std::array<char, 64> text{};
    size_t whole = turn * 7919;
    double fraction = static_cast<double>(turn) / 7;
    kept = snprintf(text.data(), text.size(), "%zu %g", whole, fraction);
    kept = sscanf(text.data(), "%zu %lf", &whole, &fraction);
    for (size_t i = 0; i < kLookups; ++i) kept = tree.at(keys[(turn * kLookups + i) % kKeys]);
  };
  std::array<char, 4096> page{};
  const auto call = [&](size_t /*turn*/) { kept = pread(file.fd(), page.data(), page.size(), 0); };
  std::vector<double> aftermaths;
  std::vector<double> clocks;
  for (int round = 0; round < 61; ++round) {
    const double apart = seconds_for_each(call) + seconds_for_each(compute);
    aftermaths.push_back(seconds_for_each([&](size_t turn) { call(turn), compute(turn); }) - apart);
    // Most of logging is two readings of the clock.
    clocks.push_back(seconds_for_each([&](size_t /*turn*/) { kept = monotonic_ns() + realtime_ns(); }));
  }
  return {std::max(0.0, spread_of(aftermaths).value_or(Spread{}).median),
          spread_of(clocks).value_or(Spread{}).median};
}

}  // namespace readshim
