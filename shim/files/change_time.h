// Telling from a file's change time that nobody has written to it between two moments.
//
// The kernel moves that time before a write copies anything, but only in ticks of some milliseconds. So a
// time proves something only if it was already old when it was taken: any later write must then move it.
// A store to a mapped page that is already dirty moves nothing. A direct read, though, first writes such
// pages out, and the next store to one then does.
#pragma once

#include <cstdint>

namespace readshim::shim {

class ChangeTime {
 public:
  // Some ticks, and the time for a direct write to reach the device after it has moved the change time.
  static constexpr uint64_t kUsualAgeNs = 50'000'000;

  // Empty if the file was changed less than `least_age_ns` ago.
  static ChangeTime of(int fd, uint64_t least_age_ns = kUsualAgeNs);

  explicit operator bool() const { return changed_ns_ != 0; }
  bool still_holds(int fd) const;

 private:
  uint64_t changed_ns_ = 0;
  int64_t size_ = 0;
};

}  // namespace readshim::shim
