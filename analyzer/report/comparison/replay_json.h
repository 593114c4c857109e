#pragma once

#include "analyzer/base/json.h"
#include "analyzer/replay/replay.h"

namespace readshim {

// A comparison's result, with what each arm saves and what was left out.
Json result_of(const Replay& replay);

}  // namespace readshim
