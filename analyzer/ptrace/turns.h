// Lets threads that share a file position read one at a time.
//
// We look at the position while a read is stopped, so no other read may move it before this one has run. The
// kernel makes such reads wait for one another anyway, so the wait here cannot cause a deadlock.
#pragma once

#include <compare>
#include <list>
#include <optional>
#include <unordered_map>
#include <vector>

#include "analyzer/ptrace/tracee.h"

namespace readshim::outside {

struct ReadAtPosition {
  pid_t process = 0;
  Syscall call;
};

// Equal if they share a position.
std::strong_ordering compare_positions(const ReadAtPosition& one, const ReadAtPosition& other);

class Turns {
 public:
  using Compare = std::function<std::strong_ordering(const ReadAtPosition&, const ReadAtPosition&)>;
  // Each comparison is a system call. So the reads in progress are kept in order, and a new one is compared
  // with only a few of them and with none of those that wait.
  explicit Turns(Compare compare = compare_positions) : compare_(std::move(compare)) {}

  // For a read at the position of its first argument. If it must wait, it is kept for next().
  bool must_wait(pid_t process, const Syscall& call);
  void begin(pid_t process, const Syscall& call);
  // The thread's call is over, or the thread is.
  void end(pid_t thread);
  // A read that has waited and may go now.
  std::optional<Syscall> next();

 private:
  using Read = ReadAtPosition;
  using Line = std::list<pid_t>;  // of threads, some of which may have been killed
  struct Turn {
    Read read;
    Line line = {};  // for the same position
  };
  // Where in `turns_` the read's position belongs, and whether it is there.
  std::pair<std::vector<Turn>::iterator, bool> place_of(const Read& read);

  Compare compare_;
  std::vector<Turn> turns_;  // in the order of `compare_`
  std::vector<Line> freed_;  // whose turn has ended
  std::unordered_map<pid_t, Read> waiting_;
};

}  // namespace readshim::outside
