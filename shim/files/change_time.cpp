#include "shim/files/change_time.h"

#include "shim/base/clock.h"
#include "shim/base/sys.h"

namespace readshim::shim {

ChangeTime ChangeTime::of(int fd, uint64_t least_age_ns) {
  constexpr uint64_t kCoarsestTickNs = 2'000'000'000;  // where the file system keeps only seconds
  const uint64_t now = nanoseconds(CLOCK_REALTIME);
  struct stat status {};
  ChangeTime time;
  if (sys::call(SYS_fstat, fd, &status) != 0) return time;
  const uint64_t changed = to_nanoseconds(status.st_ctim);
  if (changed + least_age_ns + (status.st_ctim.tv_nsec == 0 ? kCoarsestTickNs : 0) > now) return time;
  time.changed_ns_ = changed;
  time.size_ = status.st_size;
  return time;
}

bool ChangeTime::still_holds(int fd) const {
  struct stat status {};
  return sys::call(SYS_fstat, fd, &status) == 0 && to_nanoseconds(status.st_ctim) == changed_ns_ &&
         status.st_size == size_;
}

}  // namespace readshim::shim
