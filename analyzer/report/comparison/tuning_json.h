#pragma once

#include "analyzer/base/json.h"
#include "analyzer/tune/tuning.h"

namespace readshim {

// The confirming comparison's result, with the groups and the search.
Json result_of(const Tuning& tuning);

}  // namespace readshim
