// The grammar of a policy for the user, from the tables in shim/abi.
#pragma once

#include <string>
#include <vector>

namespace readshim {

std::string policy_help();
// What the policy could become, if it is completed to the end of its last word.
std::vector<std::string> complete_policy(const std::string& start);

}  // namespace readshim
