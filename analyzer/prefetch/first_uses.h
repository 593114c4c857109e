// The parts of files that a traced program used, in the order in which it came to them.
#pragma once

#include <functional>

#include "analyzer/analysis/summary/summary.h"

namespace readshim {

// Visits the reads that went through the page cache and the touched pages of mappings, with an index in
// Trace::files. A part may come more than once. Pages whose first touch has no time come last.
void for_each_use(const Summary& summary, const FileFilter& filter,
                  const std::function<void(uint32_t, abi::Extent)>& visit);

}  // namespace readshim
