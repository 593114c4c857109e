// What a read costs a program beyond the time of the call itself, which a replay cannot show.
#pragma once

#include "analyzer/base/file.h"

namespace readshim {

// Each is in seconds for one call.
struct CallCosts {
  // The kernel leaves the processor's predictors and caches to be filled again, which slows the code after
  // it.
  double aftermath = 0;
  double logging = 0;  // which the traced run paid, and the untouched program does not
};

// Measures them on this machine, by reading the start of `file`. It takes some 80 ms.
CallCosts measure_call_costs(const File& file);

}  // namespace readshim
