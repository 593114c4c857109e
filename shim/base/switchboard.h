// This process's end of the launcher's switchboard; see abi/switchboard.h.
#pragma once

#include <string_view>

#include "shim/abi/policy.h"
#include "shim/abi/switchboard.h"
#include "shim/base/fork.h"

namespace readshim::shim {

// Null unless the policy is being switched. If the board cannot be reached, the policy's first rules serve,
// and the launcher puts `native` first.
inline READSHIM_INHERITED abi::Switchboard* switchboard = nullptr;

// A bit for each rule of the policy that takes the file.
uint32_t rules_matching(std::string_view path, std::string_view alias);
// Which of those serves it under this order. Null if none does.
const abi::Rule* rule_in_force(uint32_t matching, uint64_t order);

void count_on_switchboard(uint64_t bytes, uint64_t rewritten_bytes, uint64_t read_ns);

}  // namespace readshim::shim
