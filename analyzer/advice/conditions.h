// What a program is run under, apart from its policy. An answer holds only for its conditions, so each of
// them is an option that suggested commands repeat, and that `compare` can sweep.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>
#include "analyzer/base/device.h"

namespace readshim {

enum class CacheState : uint8_t { warm, cold, keep };
inline constexpr std::array<std::string_view, 3> kCacheStateNames{"warm", "cold", "keep"};

struct Conditions {
  CacheState cache = CacheState::warm;
  std::optional<uint64_t> memory_bytes = {};
  Device device = {};

  bool operator==(const Conditions&) const = default;
  bool reaches_device() const { return cache == CacheState::cold || memory_bytes; }
  // Without --cache. A device makes no difference to a run that does not reach it.
  CacheState default_cache() const {
    return device.is_given() && !memory_bytes ? CacheState::cold : CacheState::warm;
  }
  // The words that ask for them on a command line.
  std::vector<std::string> options() const;
  // Throws Error if they do not go together.
  void check() const;
};

// One field of Conditions.
struct Condition {
  const char* option;
  const char* key;  // in JSON
  const char* value_name;
  const char* help;
  std::span<const std::string_view> choices;
  void (*parse)(const std::string& word, Conditions& conditions);  // throws Error
  std::string (*word)(const Conditions& conditions);

  // For a sweep, which starts with the value that is easiest on the program.
  double (*ease)(const Conditions& conditions);        // higher is easier
  std::string (*label)(const Conditions& conditions);  // "64 MiB"
  struct {
    const char* title;         // of a column: "cap"
    const char* value;         // "size"
    const char* harder_value;  // "smaller size"
    const char* when_harder;   // "with less memory"
    const char* when_easier;   // "with more"
  } words;
};

extern const Condition kCacheCondition, kMemoryCondition, kDeviceCondition;
inline constexpr std::array kConditions{&kCacheCondition, &kMemoryCondition, &kDeviceCondition};

}  // namespace readshim
