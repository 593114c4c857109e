// A comparison's result as JSON. Every other format is made from this one, so a saved result gives them all.
#pragma once

#include "analyzer/base/json.h"
#include "analyzer/compare/comparison.h"

namespace readshim {

Json result_of(const Comparison& comparison);
Json json_of(const std::optional<Speedup>& speedup);

}  // namespace readshim
