// The words for the numbers in a trace.
#pragma once

#include <string>
#include <string_view>

#include "analyzer/trace/assurances.h"
#include "shim/abi/trace_format.h"

namespace readshim {

struct ReasonWords {
  std::string_view id;
  std::string_view meaning;
  std::string_view remedy;    // may be empty
  Assurances lifted_by = {};  // then the remedy is to give that
};
ReasonWords words_for(abi::Reason reason);

// Whether a read with this reason was, in whole or part, not served as its policy asked.
inline bool is_fallback(abi::Reason reason) { return reason > abi::Reason::overridden; }

std::string_view name_of(abi::Op op);
inline std::string_view name_of(abi::StrategyId strategy) { return abi::traits_of(strategy).name; }
const char* name_of(abi::Ending ending);
// "MADV_RANDOM", "POSIX_FADV_WILLNEED", "advice=random"; empty if the call is not a hint.
std::string hint_name(abi::CallKind kind);

}  // namespace readshim
