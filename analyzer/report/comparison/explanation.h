// A comparison in sentences.
#pragma once

#include <string>
#include <vector>

#include "analyzer/compare/comparison.h"

namespace readshim {

struct Explanation {
  std::string verdict;
  std::vector<std::string> reasons;
  std::string preload_line;  // empty without a winner
  std::vector<Finding> warnings;
  std::string replay_commands = {};  // that would say what a real port to mmap gains
};

Explanation explain(const Comparison& comparison);

// The shell command that runs the program under this policy.
std::string preload_line(const Comparison& comparison, const Policy& policy);

// "1.62x (1.55 to 1.70)".
std::string describe(const Speedup& speedup);

}  // namespace readshim
