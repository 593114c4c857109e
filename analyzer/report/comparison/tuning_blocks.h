// What the document of a `tune` result has beside its confirming comparison.
#pragma once

#include "analyzer/report/data/saved_result.h"
#include "analyzer/report/document/document.h"

namespace readshim {

// The groups, and all that was tried.
std::vector<Block> search_blocks(Field result);
// What each rule adds, and what a port should do.
std::vector<Block> port_blocks(Field result);

}  // namespace readshim
