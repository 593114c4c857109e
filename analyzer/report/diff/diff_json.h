// What changed between two traces, as JSON. Every other format is made from this one.
#pragma once

#include "analyzer/analysis/summary/summary.h"
#include "analyzer/base/json.h"

namespace readshim {

struct GrowthLimit {
  std::string figure;
  double share = 0;
};

// The keys of a diff's totals.
std::vector<std::string> comparable_figures();

// Its "gate" is null without limits, and otherwise says whether they were "met".
Json diff_of(const Summary& old_run, const Summary& new_run, const std::vector<GrowthLimit>& limits);

}  // namespace readshim
