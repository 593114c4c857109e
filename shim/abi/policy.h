// The policy grammar: rules joined by ';', each STRATEGY[:OPTION,...][@GLOB].
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include "shim/abi/call.h"
#include "shim/abi/glob.h"
#include "shim/abi/words.h"

namespace readshim::abi {

enum class Advice : uint8_t { normal, random, sequential, willneed, hugepage, unset };
inline constexpr std::array<std::string_view, 5> kAdviceNames{"normal", "random", "sequential", "willneed",
                                                              "hugepage"};

inline constexpr uint32_t kLargestDepth = 256;

struct Rule {
  StrategyId strategy = StrategyId::native;
  Advice advice = Advice::unset;
  bool populate = false;
  bool nocache = false;
  bool kernel_offset = false;
  bool via_direct = false;
  // The user's word for what the shim cannot check.
  bool stable = false;     // nobody changes the file while it is open
  bool no_races = false;   // nobody writes or truncates a range while it is being read
  bool libc_only = false;  // the program reaches its files only through libc
  uint64_t window = 0;     // 0 is off
  uint64_t chunk = 0;      // 0 is off
  uint32_t depth = 4;      // reads in flight, under direct with a chunk
  uint64_t min_size = uint64_t{64} << 10;
  std::string_view glob;  // points into the parsed text; empty matches every file

  bool excludes_races() const { return stable || no_races; }
};

struct Policy {
  static constexpr size_t kMaxRules = 32;
  std::array<Rule, kMaxRules> storage;
  size_t count = 0;

  std::span<const Rule> rules() const { return {storage.data(), count}; }
  // The first rule that takes the file, or null. For `alias`, see glob_matches_file().
  const Rule* match(std::string_view path, std::string_view alias = {}) const;
};

struct PolicyError {
  std::string_view problem;
  std::string_view word;
  std::span<const std::string_view> choices = {};  // what may stand in the word's place
};

// `text` must outlive `policy`.
std::optional<PolicyError> parse_policy(std::string_view text, Policy& policy);

// Calls put(char) with `text`, which was parsed into `policy`, with relative globs anchored at `folder`.
template <class Put>
void anchor_policy(std::string_view text, const Policy& policy, std::string_view folder, Put put) {
  for (const Rule& rule : policy.rules()) {
    if (rule.glob.empty()) continue;
    const auto start = static_cast<size_t>(rule.glob.data() - text.data());
    for (const char c : before(text, start)) put(c);
    anchor_glob(rule.glob, folder, put);
    text = from(text, start + rule.glob.size());
  }
  for (const char c : text) put(c);
}

}  // namespace readshim::abi
