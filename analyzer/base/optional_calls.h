// Which of the system calls in shim/abi/optional_calls.h this process may make.
#pragma once

#include <string>
#include <vector>

#include "shim/abi/optional_calls.h"

namespace readshim {

// False if a seccomp filter answers the call by killing. Under a filter, each is tried once in a child.
bool may_call(abi::OptionalCall call);
// The same for calls that only the launcher makes, by their numbers.
bool may_call(const std::vector<long>& numbers);

// The value of READSHIM_SAFE_CALLS that passes those answers on to the shim. Empty where there is no filter.
std::string safe_calls_setting();

// Whether a call that failed with this errno may have been refused by a seccomp filter.
bool may_be_from_filter(int error);

}  // namespace readshim
