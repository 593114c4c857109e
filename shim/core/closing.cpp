#include "shim/core/closing.h"

#include <optional>

#include "shim/base/switchboard.h"
#include "shim/core/bindings.h"
#include "shim/core/escapes.h"
#include "shim/core/logged_call.h"
#include "shim/core/numbers.h"
#include "shim/core/programs.h"
#include "shim/core/standby.h"
#include "shim/core/tracking.h"
#include "shim/files/sharing.h"

namespace readshim::shim {
namespace {

// What the trace calls a file that has left the table.
struct Departed {
  uint32_t id = 0;
  abi::StrategyId strategy = abi::StrategyId::native;
};

// Takes a descriptor out of the table ahead of the call that closes it. The marker keeps other threads from
// learning about the number until that call is over.
Departed take_out(int fd, Slot marker, bool may_stay_open) {
  // Once the marker is there, reads of the number are real ones, so the kernel must have the position by
  // then. If the descriptor stays open, it is learned anew, and we will not know that it has copies.
  with_known_file(
      fd, [&](OpenFile& file) { may_stay_open ? share_position(file, fd) : hand_back_position(file, fd); });
  OpenFile* file = Descriptors::exchange(fd, marker).file();
  if (file == nullptr) return {};
  const Departed departed{file->id, file->current_binding().rule.strategy};
  hand_back_position(*file, fd);
  if (file->descriptors == 1) finish_with_file(*file, fd);
  release_descriptor(*file);
  return departed;
}

class Closing {
 public:
  Closing(int fd, bool may_stay_open) : fd_(fd), departed_(take_out(fd, marker_, may_stay_open)) {}
  ~Closing() { Descriptors::replace(fd_, marker_, Slot::unknown()); }
  Closing(const Closing&) = delete;
  Closing& operator=(const Closing&) = delete;

  void log(LoggedCall& call) const {
    call.kind.strategy = departed_.strategy;
    if (departed_.id != 0) call.log(Entry(), departed_.id);
  }

 private:
  int fd_;
  Slot marker_ = Slot::closing();
  Departed departed_;
};

long duplicate(int fd, RealCall real, bool lowest_free) {
  LoggedCall call(abi::Op::dup);
  const long copy = call.run([&] { return with_a_free_number(real); });
  if (copy < 0 || !active()) return copy;
  if (lowest_free) OwnFds::note_program_fd(static_cast<int>(copy));
  const Entry entry;
  OpenFile* file = entry ? Descriptors::pin(entry, fd).file() : nullptr;
  // A count of zero: another thread has just closed the original.
  uint32_t count = file != nullptr ? file->descriptors.load() : 0;
  while (count > 0 && !file->descriptors.compare_exchange_weak(count, count + 1)) {
  }
  install(static_cast<int>(copy), count > 0 ? Slot(file) : Slot::unknown());
  if (count == 0) return copy;
  if (!Descriptors::names(static_cast<int>(copy), *file)) share_position(*file, fd);
  call.log(entry, *file);
  return copy;
}

}  // namespace

long handle_close(int fd, RealCall real) {
  if (hide_own(fd) != fd) return sys::to_libc(-EBADF);
  if (!active()) return real();
  look_after_standby();
  const Closing closing(fd, false);
  LoggedCall call(abi::Op::close);
  const long result = call.run(real);
  closing.log(call);
  OwnFds::note_program_close();
  return result;
}

long handle_unseen_close(int fd, RealCall real) {
  if (!active()) return real();
  const Slot slot = Descriptors::get(fd);
  const bool passes_through_us =
      Sharing::sees_all_reads && slot.file() != nullptr && !slot.file()->mapped_by_stdio;
  return passes_through_us || slot.is_unknown() ? real() : handle_close(fd, real);
}

long handle_close_range(unsigned first, unsigned last, int flags,
                        FunctionRef<long(unsigned, unsigned)> real) {
  constexpr int kUnshare = 1 << 1;
  if ((flags & kUnshare) != 0) before_unsharing_descriptors();
  if (first > last || (flags & ~kUnshare) != 0) return real(first, last);  // an error, or only close-on-exec
  if (!active()) return OwnFds::close_around(first, last, real);
  const Slot marker = Slot::closing();
  Descriptors::for_each(first, last, [&](int fd) { take_out(fd, marker, true); });
  long result = 0;
  {
    const sys::NoNewDescriptors none;
    result = OwnFds::close_around(first, last, real);
  }
  Descriptors::for_each(first, last, [&](int fd) { Descriptors::replace(fd, marker, Slot::unknown()); });
  OwnFds::note_program_close();
  return result;
}

long handle_replacement(int fd, RealCall real) {
  if (!active()) return real();
  const Closing closing(fd, true);
  return real();
}

long handle_dup_from(int fd, int least, RealCall real) {
  OwnFds::vacate_first_free(least);
  // A number far above the others does not mean that the program is running out.
  return duplicate(fd, real, least <= OwnFds::latest_of_program + OwnFds::kMargin);
}

long handle_dup(int fd, int target, RealCall real) {
  if (hide_own(fd) != fd) return sys::to_libc(-EBADF);
  if (!active()) return real();
  if (target < 0) return duplicate(fd, real, true);
  if (target == fd) return real();
  // The kernel may give a free number to a descriptor of ours for a moment, but only under the Lock.
  std::optional<Lock> lock(std::in_place);
  OwnFds::vacate(target);
  const bool replaces = sys::call(SYS_fcntl, target, F_GETFD) >= 0;
  if (replaces) lock.reset();  // closing it may block
  const OpenFile* old = nullptr;
  with_known_file(target, [&](const OpenFile& file) {
    old = file.current_binding().needs.reads || switchboard != nullptr ? &file : nullptr;
  });
  const Closing closing(target, true);
  if (replaces && !is_only_thread()) {
    // Other threads may be reading the number. A rewritten read uses it more than once, and must finish on
    // one file; and until the table has the new one, reads are real, at the kernel's position.
    if (old != nullptr) wait_for_other_users(old);
    before_descriptor_escapes(fd);
  } else if (replaces) {
    // A signal handler may read the number before the table has the new file.
    with_known_file(fd, [&](OpenFile& file) { hand_back_position(file, fd); });
  }
  return duplicate(fd, real, false);
}

}  // namespace readshim::shim
