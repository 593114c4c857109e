// What this machine's disks did during a run.
//
// The kernel counts a process's bytes from storage, but not its requests. It counts the requests of each disk
// for the whole machine. So a disk's counts stand for a program only where its bytes are the program's.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace readshim {

// Of reads, by all processes.
struct DiskUse {
  uint64_t requests = 0;
  uint64_t bytes = 0;
  double request_seconds = 0;  // from the start to the end of each, added up
  double busy_seconds = 0;     // in which any request was in flight; coarse, and with writes

  void add(const DiskUse& more);
};

class DiskMeter {
 public:
  DiskMeter();
  // Since it was made: of the disk whose bytes are nearest to these, or of all hardware disks together.
  DiskUse nearest_to(uint64_t bytes) const;

 private:
  std::map<std::string, DiskUse> before_;
};

// "259:0", for each disk that is not empty. A partition is no disk.
std::vector<std::string> disk_numbers();

}  // namespace readshim
