// A finding about the program that may come with a comparison to try.
#pragma once

#include "analyzer/advice/patterns.h"

namespace readshim {

struct Suggestion {
  std::string command;
  Assurances assurances = {};  // that the command gives
};

struct Observation {
  const char* id;
  Severity severity;
  std::string message;
  Suggestion suggestion = {};
};
using Found = std::optional<Observation>;

// Offers only the policies that would change how these files are read.
Suggestion compare(const Summary& summary, const FileGroup& group, const std::vector<std::string>& policies,
                   bool cold = false);
Finding finding_of(Observation seen);

}  // namespace readshim
