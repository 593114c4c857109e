// What a reader of a comparison must know before trusting it. Every id here is listed in docs/reports.md.
#pragma once

#include "analyzer/compare/comparison.h"

namespace readshim {

// Gravest first.
std::vector<Finding> find_warnings(const Comparison& comparison);

// Printable, and short enough for a sentence.
std::string label_of(const Arm& arm);
// Whether its reads are meant to reach the device, however warm the cache is.
bool bypasses_cache(const Arm& arm);

}  // namespace readshim
