// The policy grammar: rules joined by ';', each STRATEGY[:OPTION,...][@GLOB].
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include "shim/abi/call.h"
#include "shim/abi/glob.h"
#include "shim/abi/rule.h"
#include "shim/abi/words.h"

namespace readshim::abi {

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
