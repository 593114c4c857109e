// From what a run took of this machine's disk to its requests, and to its time on other storage.
#pragma once

#include <cmath>

#include "analyzer/base/figure.h"
#include "analyzer/trace/run_notes.h"

namespace readshim {

// A bound if the disk's bytes were a little more or less than the program's, and unknown if they were far
// from them, as when others read much from the same disk.
Amount requests_of(const Usage& usage);

// The range in which a run's time on another device should lie.
struct TimeEstimate {
  double low = 0;
  double high = 0;

  double seconds() const { return std::sqrt(low * high); }
  // How far the logarithm of the true time can lie from that of seconds().
  double error() const { return low > 0 ? std::log(high / low) / 2 : 0; }
};
// Nothing if most of the run's bytes came from no disk, as on NFS.
std::optional<TimeEstimate> estimate_time(const Device& device, const Usage& usage);

// Whether a run that was meant to be capped read faster than the cap allows.
bool outran_cap(const Device& device, const Usage& usage);

}  // namespace readshim
