#pragma once

#include "analyzer/run/comparison.h"

namespace readshim {

// Boils a summary down to what a comparison keeps of it.
Profile make_profile(const Summary& summary);

}  // namespace readshim
