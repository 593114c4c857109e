#include "analyzer/ptrace/turns.h"

#include <linux/kcmp.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>

#include "analyzer/base/optional_calls.h"

namespace readshim::outside {

std::strong_ordering compare_positions(const ReadAtPosition& one, const ReadAtPosition& other) {
  static const bool kMayCompare = may_call(std::vector<long>{SYS_kcmp});
  const int fd = one.call.integer(0);
  const int other_fd = other.call.integer(0);
  switch (kMayCompare ? syscall(SYS_kcmp, one.call.thread, other.call.thread, KCMP_FILE, fd, other_fd) : -1) {
    case 0:
      return std::strong_ordering::equal;
    case 1:
      return std::strong_ordering::less;
    case 2:
      return std::strong_ordering::greater;
    default:
      // Containers often bar kcmp. A read that then races with another has no offset in the trace.
      return std::pair(one.process, fd) <=> std::pair(other.process, other_fd);
  }
}

// A descriptor that is closed under its reader upsets the order. At worst a read then races, as without kcmp.
std::pair<std::vector<Turns::Turn>::iterator, bool> Turns::place_of(const Read& read) {
  auto first = turns_.begin();
  for (auto last = turns_.end(); first != last;) {
    const auto middle = first + (last - first) / 2;
    const auto order = compare_(read, middle->read);
    if (std::is_eq(order)) return {middle, true};
    if (std::is_lt(order)) {
      last = middle;
    } else {
      first = middle + 1;
    }
  }
  return {first, false};
}

bool Turns::must_wait(pid_t process, const Syscall& call) {
  const auto [turn, is_taken] = place_of({process, call});
  if (!is_taken) return false;
  turn->line.push_back(call.thread);
  waiting_[call.thread] = {process, call};
  return true;
}

void Turns::begin(pid_t process, const Syscall& call) {
  turns_.insert(place_of({process, call}).first, Turn{{process, call}});
}

void Turns::end(pid_t thread) {
  waiting_.erase(thread);
  const auto turn = std::ranges::find(turns_, thread, [](const Turn& each) { return each.read.call.thread; });
  if (turn == turns_.end()) return;
  if (!turn->line.empty()) freed_.push_back(std::move(turn->line));
  turns_.erase(turn);
}

// Only the first of a line is compared. Once it has the position, all the others wait behind it again.
std::optional<Syscall> Turns::next() {
  for (; !freed_.empty(); freed_.pop_back()) {
    for (Line& line = freed_.back(); !line.empty();) {
      const auto first = waiting_.find(line.front());
      if (first == waiting_.end()) {
        line.pop_front();
      } else if (const auto [turn, is_taken] = place_of(first->second); is_taken) {
        turn->line.splice(turn->line.end(), line);
      } else {
        line.pop_front();
        return waiting_.extract(first).mapped().call;
      }
    }
  }
  return std::nullopt;
}

}  // namespace readshim::outside
