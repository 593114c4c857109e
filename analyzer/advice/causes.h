// Why a file takes the time that it does. Each file has one cause for its time on the device and one for its
// time in memory, so no part of a run is explained twice, and none is left out. A cause is told from counts.
#pragma once

#include "analyzer/analysis/summary/file_costs.h"

namespace readshim {

enum class Cause : uint8_t {
  none,
  // The program's own hints.
  unused_prefetch,
  random_hint,
  sequential_hint,
  dropped_pages,
  // The device supplies more than is used.
  read_ahead,
  eviction,
  direct_on_cached,
  direct_rereads,
  // The device is kept idle.
  small_direct_scan,
  piecemeal_load,  // scattered uses come to fetch much of a file
  one_at_a_time,
  cold_small_files,
  // The device does what it can.
  cold_scan,
  busy_device,
  // In memory.
  small_reads,
  scattered_reads,
  rereads,
  small_files,
  mapping_per_file,
  large_copies,
  first_faults,
};

// The program's files that have one cause, and what it costs.
struct Diagnosis {
  Cause cause;
  FileSet files;
  FileCost cost;
  double seconds;
};

// The costliest first. A cause that takes a trivial part of the run is left out.
std::vector<Diagnosis> diagnose(const Summary& summary, const FileCosts& costs);

// What it would take of the device to get these files' bytes in each way, as a share of what it took.
struct Alternatives {
  double without_read_ahead = 1;
  double with_read_ahead = 1;
  double loaded_whole = 1;  // infinite if they do not fit in memory
};
// From this size on, a read spends more time on its bytes than on waiting for the first of them.
inline constexpr uint64_t kLargeRead = 240 * units::kKiB;
inline constexpr double kWorthAChange = 0.7;
Alternatives alternatives_for(const Summary& summary, const Diagnosis& diagnosis);

// Whether the program asks for far more pages ahead of time than it comes to use.
bool prefetches_in_vain(const Summary& summary, const Figures& figures, bool is_use_hidden);

}  // namespace readshim
