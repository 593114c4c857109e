// The strategies, and the options that each takes in a policy. Their numbers are in released traces: append
// only.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace readshim::abi {

enum class StrategyId : uint8_t { native, mmap, direct, buffered, preread };
inline constexpr std::array<std::string_view, 5> kStrategyNames{"native", "mmap", "direct", "buffered",
                                                                "preread"};

inline constexpr std::array<std::array<std::string_view, 8>, kStrategyNames.size()> kStrategyOptions{{
    {"advice", "stable", "no-races", "libc-only"},
    {"advice", "populate", "window", "min", "offset", "stable", "no-races", "libc-only"},
    {"chunk", "depth", "min", "offset", "stable", "no-races", "libc-only"},
    {"advice", "chunk", "nocache", "min", "offset", "stable", "no-races", "libc-only"},
    {"via", "min", "stable", "no-races", "libc-only"},
}};

constexpr bool serves_reads(StrategyId strategy) {
  return strategy != StrategyId::native && strategy != StrategyId::preread;
}

}  // namespace readshim::abi
