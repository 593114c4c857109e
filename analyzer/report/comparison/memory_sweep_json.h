#pragma once

#include "analyzer/base/json.h"
#include "analyzer/compare/memory_sweep.h"

namespace readshim {

// As one comparison's result, with the arms of every cap, each cap's after its own baseline.
Json result_of(const MemorySweep& sweep);

}  // namespace readshim
