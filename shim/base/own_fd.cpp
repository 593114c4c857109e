#include "shim/base/own_fd.h"

#include <algorithm>

#include "shim/base/lock.h"
#include "shim/base/sys.h"

namespace readshim::shim {
namespace {

READSHIM_INHERITED OwnFd* first_held = nullptr;

bool is_open(int fd) { return sys::call(SYS_fcntl, fd, F_GETFD) >= 0; }

}  // namespace

// A copy of `fd` well above `crowd`, where the program's numbers end; or a negative number. Near the limit
// a new descriptor is refused, but one that we have may squeeze into the last numbers: the program may be
// only trying how many it can get.
int OwnFds::copy_high(int fd, int crowd, bool may_squeeze) {
  // The kernel's table grows to the highest number, and every fork copies it: stay low while we can.
  constexpr int64_t kUsualFloor = 900;
  const auto limit = static_cast<int64_t>(std::min<uint64_t>(sys::soft_limit(RLIMIT_NOFILE), INT_MAX));
  for (int attempt = 0; attempt < 3 && sys::may_make_descriptors(Lock()); ++attempt) {
    const int64_t least = int64_t{crowd} + 1 + (may_squeeze ? kMargin : 2 * kMargin);
    const int64_t floor = std::min(std::max(kUsualFloor, 2 * least), limit - limit / 8);
    if (floor < least && !may_squeeze) break;
    const auto copy = static_cast<int>(sys::call(SYS_fcntl, fd, F_DUPFD_CLOEXEC, std::max(floor, least)));
    // Right above one of the program's, it could be the next number that the kernel gives out.
    if (copy < 0 || !is_open(copy - 1) || find(copy - 1) != nullptr) return copy;
    sys::close(copy);
    crowd = copy;
  }
  return -1;
}

bool OwnFd::names_our_file() const {
  struct stat status {};
  return sys::call(SYS_fstat, number(), &status) == 0 && status.st_dev == device_ && status.st_ino == inode_;
}

void OwnFd::set_number(int fd) { state_ = ((state() >> 32) + 1) << 32 | static_cast<uint32_t>(fd + 1); }

bool OwnFd::adopt(int fd) {
  const Lock lock;
  close();
  struct stat status {};
  sys::call(SYS_fstat, fd, &status);
  const int high = fd >= 0 ? OwnFds::copy_high(fd, fd, false) : -1;
  if (fd >= 0) sys::close(fd);
  OwnFds::no_room_ = high < 0;
  if (high < 0) return false;
  device_ = status.st_dev;
  inode_ = status.st_ino;
  set_number(high);
  next_ = first_held;
  first_held = this;
  lower_to(OwnFds::lowest, high);
  raise_to(OwnFds::highest, high);
  return true;
}

int OwnFd::verified_number() {
  if (number() < 0 || names_our_file()) return number();
  set_number(-1);
  OwnFds::relink();
  return -1;
}

void OwnFd::close() {
  if (number() < 0) return;
  const Lock lock;
  const int fd = verified_number();
  if (fd < 0) return;
  set_number(-1);
  OwnFds::relink();
  sys::close(fd);
}

// Removes the closed descriptors from the list.
void OwnFds::relink() {
  int new_lowest = INT_MAX;
  int new_highest = -1;
  for (OwnFd** link = &first_held; *link != nullptr;) {
    if ((*link)->number() < 0) {
      *link = (*link)->next_;
      continue;
    }
    new_lowest = std::min(new_lowest, (*link)->number());
    new_highest = std::max(new_highest, (*link)->number());
    link = &(*link)->next_;
  }
  lowest = new_lowest;
  highest = new_highest;
}

// It may have been closed inline, or replaced in a vfork child, whose table is its own.
bool OwnFds::really_holds(int fd) {
  const Lock lock;
  const OwnFd* own = find(fd);
  return own != nullptr && own->names_our_file();
}

OwnFd* OwnFds::find(int fd) {
  const Lock lock;
  OwnFd* own = first_held;
  while (own != nullptr && own->number() != fd) own = own->next_;
  return own;
}

void OwnFds::move(OwnFd& own, int crowd) {
  const int old = own.verified_number();
  if (old < 0) return;
  own.set_number(std::max(copy_high(old, crowd, true), -1));
  sys::close(old);
  relink();
}

void OwnFds::make_way(int fd) {
  const Lock lock;
  if (OwnFd* lost = find(fd)) lost->set_number(-1);  // closed behind our back, and handed out again
  relink();
  while (first_held != nullptr && lowest - kMargin <= fd) move(*find(lowest), fd);
}

bool OwnFds::are_within(size_t count) {
  return static_cast<int64_t>(count) + latest_of_program.load(kRelaxed) + kMargin >= lowest.load(kRelaxed);
}

void OwnFds::make_way_for(size_t count) {
  if (!are_within(count)) return;
  const Lock lock;
  const int last = latest_of_program + static_cast<int>(count);
  while (first_held != nullptr && lowest - kMargin <= last) move(*find(lowest), last);
}

void OwnFds::vacate(int fd) {
  if (!may_hold(fd)) return;
  const Lock lock;
  if (OwnFd* own = find(fd)) move(*own, fd);
}

void OwnFds::vacate_first_free(int least) {
  // note_program_fd() keeps ours above the program's latest numbers, so a low request cannot meet one.
  if (least <= latest_of_program + kMargin && least < lowest - kMargin) return;
  const Lock lock;
  while (least < highest && is_open(least) && find(least) == nullptr) ++least;
  vacate(least);
}

void OwnFds::close_all() {
  const Lock lock;
  relink();  // fork may have caught another thread halfway through a change
  while (first_held != nullptr) first_held->close();
}

READSHIM_IN_CHILD(release, close_the_parents) { OwnFds::close_all(); }

bool OwnFds::make_room() {
  if (lowest == INT_MAX || static_cast<uint64_t>(lowest) >= sys::soft_limit(RLIMIT_NOFILE)) return false;
  close_all();
  return true;
}

long OwnFds::close_around(unsigned first, unsigned last, FunctionRef<long(unsigned, unsigned)> close) {
  if (lowest == INT_MAX) return close(first, last);
  while (true) {
    uint64_t ours = UINT64_MAX;
    {
      const Lock lock;
      for (const OwnFd* own = first_held; own != nullptr; own = own->next_) {
        const auto number = static_cast<uint64_t>(own->number());
        if (number >= first) ours = std::min(ours, number);
      }
    }
    if (ours > last) return close(first, last);
    const long result = ours > first ? close(first, static_cast<unsigned>(ours - 1)) : 0;
    if (result != 0 || ours == last) return result;
    first = static_cast<unsigned>(ours + 1);
  }
}

}  // namespace readshim::shim
