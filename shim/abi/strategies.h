// The strategies, as data. Parsing, printing, help, completion and the analyzer's reasoning all go by this
// table.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <span>
#include <string_view>

namespace readshim::abi {

// An index in kStrategies. These numbers are in released traces: append only.
enum class StrategyId : uint8_t { native, mmap, direct, buffered, preread };

// Which of the program's calls a strategy answers, and where it then gets the bytes.
enum class Takes : uint8_t { nothing, reads, mappings };
enum class Source : uint8_t { own_call, mapping, device, page_cache };

struct StrategyTraits {
  std::string_view name;
  Takes takes;
  Source source;
  const char* help;
  std::array<std::string_view, 12> option_names;  // of kOptions, in rule.h
  const char* lasting_effect = nullptr;  // that outlives the policy, and so rules out `compare --live`

  constexpr std::span<const std::string_view> options() const {
    return {option_names.begin(), std::ranges::find(option_names, std::string_view())};
  }
};

// clang-format off
inline constexpr auto kStrategies = std::to_array<StrategyTraits>({
    {"native", Takes::nothing, Source::own_call, "the program's own call",
     {"advice", "no-prefetch", "stable", "no-races", "libc-only"}},
    {"mmap", Takes::reads, Source::mapping, "a copy from a mapping",
     {"advice", "populate", "window", "min", "offset", "no-prefetch", "stable", "no-races", "libc-only"}},
    {"direct", Takes::reads, Source::device, "O_DIRECT",
     {"chunk", "depth", "min", "offset", "no-prefetch", "stable", "no-races", "libc-only"}},
    {"buffered", Takes::reads, Source::page_cache, "the page cache, always",
     {"advice", "chunk", "nocache", "min", "offset", "no-prefetch", "stable", "no-races", "libc-only"}},
    {"preread", Takes::mappings, Source::page_cache, "reads in place of its mappings",
     {"via", "min", "no-prefetch", "stable", "no-races", "libc-only"}, "preread replaces the program's mappings"},
});
// clang-format on

inline constexpr auto kStrategyNames = [] {
  std::array<std::string_view, kStrategies.size()> names;
  std::ranges::transform(kStrategies, names.begin(), &StrategyTraits::name);
  return names;
}();

// A trace from a later version may name a strategy that this one lacks.
inline constexpr StrategyTraits kUnknownStrategy{"unknown", Takes::reads, Source::own_call, "", {}};
constexpr const StrategyTraits& traits_of(StrategyId strategy) {
  const auto index = static_cast<size_t>(strategy);
  return index < kStrategies.size() ? kStrategies[index] : kUnknownStrategy;
}

constexpr bool rewrites(StrategyId strategy) { return traits_of(strategy).takes != Takes::nothing; }
constexpr bool serves_reads(StrategyId strategy) { return traits_of(strategy).takes == Takes::reads; }
constexpr bool replaces_mappings(StrategyId strategy) { return traits_of(strategy).takes == Takes::mappings; }
constexpr bool reads_from(StrategyId strategy, Source source) { return traits_of(strategy).source == source; }

}  // namespace readshim::abi
