// The arm of `compare --prefetch`.
#pragma once

#include "analyzer/compare/arm.h"

namespace readshim {

// Gives the arm its list of pages, from this profile of the untouched program. The program is the same as in
// the baseline, so the arm needs no run of its own to have a Profile.
void prepare_prefetch_arm(Arm& arm, const Arm& baseline, const Summary& profile,
                          const Conditions& conditions);

}  // namespace readshim
