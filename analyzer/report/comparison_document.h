#pragma once

#include "analyzer/report/document.h"
#include "analyzer/run/comparison.h"

namespace readshim {

// On a page the verdict comes first; in a terminal last, where the eye lands.
Document comparison_document(const Comparison& comparison, bool as_page);

// Bytes from the profile over the arm's median time.
std::optional<double> throughput_of(const Comparison& comparison, const Arm& arm);

}  // namespace readshim
