// When a run read, and so the phases in which it was busy.
#pragma once

#include <vector>

#include "analyzer/analysis/summary/summary.h"

namespace readshim {

class Activity {
 public:
  // Times are from the start of the trace. A read counts where it starts, as it does for a window.
  [[gnu::always_inline]] void add_read(double start_ns, double duration_ns, uint64_t bytes) {
    const double place = start_ns * bins_per_ns_;
    const double length = duration_ns * bins_per_ns_;
    if (place >= 0 && place < kBins && length < 1) [[likely]] {
      Bin& bin = bins_[static_cast<size_t>(place)];
      bin.read_bytes += bytes;
      bin.short_read_ns += duration_ns;
    } else {
      add_long_read(start_ns, duration_ns, bytes);
    }
  }
  void add_touch(double ns, double bytes, double duration_ns = 0) {
    spread(ns, duration_ns, bytes).touched_bytes += bytes;
  }

  // The most time in which some read was under way.
  double reading_seconds() const;
  // Those of this part of the run that have a twentieth of its bytes or more.
  std::vector<Phase> phases(Window run) const;

 private:
  static constexpr size_t kBins = 4096;
  struct Bin {
    uint64_t read_bytes = 0;
    double short_read_ns = 0;  // in reads that began in it, and end by the next
    bool has_long_read = false;
    double touched_bytes = 0;
    double carried_bytes = 0;  // the share of calls that began earlier and were still going

    double bytes() const { return static_cast<double>(read_bytes) + touched_bytes + carried_bytes; }
  };

  void add_long_read(double start_ns, double duration_ns, uint64_t bytes);
  // Makes the bins wider until that time has one.
  Bin& bin_at(double ns);
  // Gives the later bins of that time their share, and returns the first.
  Bin& spread(double start_ns, double duration_ns, double bytes);
  Phase phase_of(size_t first, size_t end, double least_bytes, Window run) const;

  std::vector<Bin> bins_ = std::vector<Bin>(kBins);
  double bins_per_ns_ = 1e-5;
};

}  // namespace readshim
