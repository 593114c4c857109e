// The position of one open file description, which read uses and moves.
//
// A read that the shim serves should make no system call, so the shim *holds* the position while nothing else
// can see it, and hands it back before anything can. One word says where it is:
//
//                 a read, if may_hold                  a read begins
//    IN KERNEL ------------------------>  HELD AT n  ----------------->  READING AT n
//              <------------------------             <-----------------       |
//        ^            hand_back             |         it ends: n += bytes      |
//        |                                  +------- hand_back -> WANTED <-----+
//        +---------------------------------------------------------+
//
// Whoever wants it back marks it WANTED, so that no further read can begin, and waits for one under way to
// end. If it cannot wait, as a signal handler cannot, it takes the position all the same; that read then
// finds that it has lost, and makes the real call. A second reader never retries: it hands the position back
// for good. While the Lock's owner passes the position either way, the word is MOVING.
//
// While the kernel has it, a read is served in one of three ways:
//
//    the description is                      way
//    read-only                               claim a range by a relative seek, which is atomic, then read
//    writable, and only this thread has it   read, then seek over what was read
//    writable, and others may use it         not at all: their write would land where our seek had put it
//
// The members take a `kernel`, which stands for the description: DescriptorPosition in sharing.h is the real
// one and says what it must offer, and the unit test has a model.
#pragma once

#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "shim/abi/call.h"
#include "shim/base/arch.h"
#include "shim/base/atomics.h"
#include "shim/base/threading.h"

namespace readshim::shim {

class Position {
 public:
  // Who may keep the position. A description only ever changes to a later value.
  enum class Custody : uint8_t {
    may_hold,
    kernel_keeps,  // but whatever moves it passes through the shim, or is caught by the next seek
    shared,
  };

  // One read's use of the position.
  struct Turn {
    enum class Way : uint8_t { refused, held, read_first, claimed };
    Way way = Way::refused;
    abi::Reason refusal = abi::Reason::none;
    int64_t offset = 0;
    uint64_t length = 0;
  };

  // For a description that this process has just opened. Any other is shared from the start.
  void start_at_zero(uint64_t epoch, Custody custody) {
    epoch_ = epoch;
    custody_ = custody;
    last_seen_ = 0;
  }

  // The held position if a read may begin there, and otherwise a number past the end of any file.
  uint64_t peek() const { return static_cast<uint64_t>(word_.load(kAcquire)); }
  [[gnu::always_inline]] bool begin_held(int64_t at) { return replace(at, at | kReading); }
  // False if the position was taken away meanwhile, so that the read must not count.
  [[gnu::always_inline]] bool finish_held(int64_t at, int64_t bytes) {
    return usually(replace(at | kReading, at + bytes)) ||
           replace(at | kReading | kWanted, (at + bytes) | kWanted);
  }
  // The thread has jumped out of a read, which may have been of this position.
  void abandon_read() {
    if (int64_t word = word_.load(); word >= 0) word_.compare_exchange_strong(word, word & ~kReading);
  }

  template <class Kernel>
  [[gnu::always_inline]] Turn begin_read(const Kernel& kernel, uint64_t length) {
    const int64_t at = word_.load(kAcquire);
    if (usually(is_free(at) && begin_held(at))) return {Turn::Way::held, abi::Reason::none, at, length};
    return begin_slowly(kernel, length);
  }

  // False if the read must not count, and has left the position alone.
  template <class Kernel>
  [[gnu::always_inline]] bool finish_read(const Kernel& kernel, const Turn& turn, int64_t bytes) {
    return usually(turn.way == Turn::Way::held) ? finish_held(turn.offset, bytes)
                                                : settle(kernel, turn, bytes);
  }

  // Makes the kernel's position current. A later read may take it again.
  template <class Kernel>
  void hand_back(const Kernel& kernel) {
    if (word_.load() == kInKernel) return;
    wait_for_reader(kernel);
    const typename Kernel::Lock lock;
    if (word_.load() < 0) return;
    const int64_t held = word_.exchange(kMoving) & (kWanted - 1);
    // A relative seek both moves it and shows whether an inline system call moved it first.
    if (const int64_t now = kernel.seek(held - last_seen_, SEEK_CUR); now != held) {
      if (now != -EBADF) kernel.report_unseen_move();  // closing it inline did no harm
      custody_ = Custody::shared;
    }
    last_seen_ = held;
    word_ = kInKernel;
  }

  // The same for good, because something that we do not see may move it from now on.
  template <class Kernel>
  void share(const Kernel& kernel) {
    custody_ = Custody::shared;
    hand_back(kernel);
  }

  // Stops further reads of a held position, and waits a bounded time for one under way.
  template <class Kernel>
  void wait_for_reader(const Kernel& kernel) {
    constexpr int kMostPauses = 20'000;
    int64_t word = word_.load();
    while (word >= 0 && !word_.compare_exchange_weak(word, word | kWanted)) {
    }
    for (int pauses = 0; pauses < kMostPauses && is_reading(word_.load()) && kernel.pause();) ++pauses;
  }

  // After a real read the position is never held again, so that nobody has to say when that read is over.
  template <class Kernel>
  void before_real_read(const Kernel& kernel) {
    if (Custody custody = custody_.load(kRelaxed); custody == Custody::may_hold)
      custody_.compare_exchange_strong(custody, Custody::kernel_keeps);
    if (rarely(word_.load() != kInKernel)) hand_back(kernel);
  }

  // As before_real_read(), but the position may be held again after end_loan(). If the real call is jumped
  // out of or cancelled, that never comes.
  template <class Kernel>
  void lend(const Kernel& kernel) {
    ++loans_;
    if (rarely(word_.load() != kInKernel)) hand_back(kernel);
  }
  void end_loan() { --loans_; }

  // Where a real read that returned `bytes` began. Unless `must_know`, that may be abi::kUnknownOffset.
  template <class Kernel>
  int64_t after_real_read(const Kernel& kernel, int64_t bytes, bool must_know) {
    if (is_private(kernel) && !kernel.is_writable()) {
      if (const int64_t before = last_seen_.fetch_add(bytes, kRelaxed); before >= 0) return before;
    }
    forget();
    return must_know ? std::max(ask(kernel) - bytes, abi::kUnknownOffset) : abi::kUnknownOffset;
  }

  // A call other than these has moved the kernel's position, to `offset` or to somewhere unknown.
  void moved_to(int64_t offset) { last_seen_.store(offset, kRelaxed); }
  void forget() { moved_to(kUnknown); }

  // lseek, on whichever position is current. Returns -errno on failure.
  template <class Kernel>
  int64_t seek(const Kernel& kernel, int64_t offset, int whence) {
    if (const int64_t held = word_.load(); is_free(held) && (whence == SEEK_SET || whence == SEEK_CUR)) {
      const uint64_t target =
          static_cast<uint64_t>(offset) + static_cast<uint64_t>(whence == SEEK_CUR ? held : 0);
      // Only the kernel knows how far past the end a position may lie.
      if (target <= kernel.known_size() && is_free(static_cast<int64_t>(target)) &&
          replace(held, static_cast<int64_t>(target)))
        return static_cast<int64_t>(target);
    }
    if (word_.load() == kInKernel && !may_take(kernel)) {
      lend(kernel);  // another thread may be about to swap in a binding that serves it
      const int64_t result = seek_kernel(kernel, offset, whence);
      end_loan();
      return result;
    }
    wait_for_reader(kernel);
    const typename Kernel::Lock lock;  // or a reader could take it between these two
    hand_back(kernel);
    return seek_kernel(kernel, offset, whence);
  }

 private:
  static constexpr int64_t kInKernel = -1, kMoving = -2;
  static constexpr int64_t kWanted = int64_t{1} << 61, kReading = int64_t{1} << 62;
  static constexpr int64_t kUnknown = INT64_MIN;  // stays negative when a read is added to it
  static constexpr int kRealReadsAfterContention = 32;
  static constexpr uint64_t kMarginAtTheEnd = 32 << 10;

  static bool is_free(int64_t word) { return static_cast<uint64_t>(word) < kWanted; }
  static bool is_reading(int64_t word) { return word >= 0 && (word & kReading) != 0; }

  [[gnu::always_inline]] bool replace(int64_t expected, int64_t desired) {
    return is_only_thread() ? arch::replace_locally(word_, expected, desired)
                            : word_.compare_exchange_strong(expected, desired);
  }

  template <class Kernel>
  bool is_private(const Kernel& kernel) const {
    return epoch_ == kernel.epoch() && custody_.load() != Custody::shared;
  }

  template <class Kernel>
  bool may_take(const Kernel& kernel) const {
    return custody_.load() == Custody::may_hold && epoch_ == kernel.epoch() && loans_.load() == 0 &&
           kernel.is_served();
  }

  template <class Kernel>
  int64_t seek_kernel(const Kernel& kernel, int64_t offset, int whence) {
    const int64_t result = kernel.seek(offset, whence);
    if (result >= 0) moved_to(result);
    return result;
  }

  template <class Kernel>
  int64_t ask(const Kernel& kernel) {
    return std::max<int64_t>(seek_kernel(kernel, 0, SEEK_CUR), -1);
  }

  template <class Kernel>
  void take(const Kernel& kernel) {
    const typename Kernel::Lock lock;
    if (word_.load() != kInKernel) return;
    // Whoever makes it unfit to hold says so and then reads the word. We do the reverse, so one of us
    // notices.
    kernel.before_holding();
    word_ = kMoving;
    const int64_t now = may_take(kernel) && kernel.is_still_open() ? ask(kernel) : kInKernel;
    word_ = is_free(now) ? now : kInKernel;
  }

  template <class Kernel>
  [[gnu::noinline]] Turn begin_slowly(const Kernel& kernel, uint64_t length) {
    if (const int64_t word = word_.load(); word == kMoving || (word == kInKernel && may_take(kernel)))
      take(kernel);
    if (const int64_t at = word_.load(); at != kInKernel) {
      if (is_free(at) && begin_held(at)) return {Turn::Way::held, abi::Reason::none, at, length};
      share(kernel);
    }
    before_real_read(kernel);  // the other two ways also need the kernel to keep it
    if (!kernel.is_writable()) return claim(kernel, length);
    if (!is_private(kernel) || !kernel.has_one_thread()) return {.refusal = abi::Reason::shared_position};
    const int64_t at = last_seen_ >= 0 ? last_seen_.load() : ask(kernel);
    if (!is_free(at)) return {.refusal = abi::Reason::unusual_request};
    return {Turn::Way::read_first, abi::Reason::none, at, length};
  }

  // Something else has moved it. On a private description that may be one inline call; on a shared one it is
  // another user, whose seek could come between a claim and its correction.
  template <class Kernel>
  void note_contention(const Kernel& kernel) {
    real_reads_left_ = is_private(kernel) ? kRealReadsAfterContention : INT64_MAX;
  }

  // The danger is to move past the end, where another reader would miss what is appended. So a claim reaches
  // only as far as the file is known to, from where the position was last seen. If another process may have
  // moved it since, it is looked at first, and the end of the file is left to the kernel.
  template <class Kernel>
  Turn claim(const Kernel& kernel, uint64_t length) {
    const bool is_alone = is_private(kernel) && kernel.has_one_thread();
    int64_t expected = last_seen_.load(kRelaxed);
    if (!is_alone && real_reads_left_.load(kRelaxed) <= 0) {
      const int64_t now = ask(kernel);
      if (expected >= 0 && now != expected) note_contention(kernel);
      expected = now;
    }
    if (real_reads_left_.load(kRelaxed) > 0) {
      --real_reads_left_;
      return {.refusal = abi::Reason::shared_position};
    }
    const uint64_t margin = is_alone ? 0 : kMarginAtTheEnd;
    if (expected < 0 || static_cast<uint64_t>(expected) + length + margin > kernel.known_size()) {
      const uint64_t size = kernel.size();
      expected = ask(kernel);
      if (expected < 0 || static_cast<uint64_t>(expected) + (is_alone ? 0 : length + margin) >= size)
        return {.refusal = abi::Reason::end_of_file};
      length = std::min(length, size - static_cast<uint64_t>(expected));
    }
    const int64_t end = seek_kernel(kernel, static_cast<int64_t>(length), SEEK_CUR);
    if (end < 0) return {.refusal = abi::Reason::unusual_request};
    const int64_t at = end - static_cast<int64_t>(length);
    if (at != expected) note_contention(kernel);
    return {Turn::Way::claimed, abi::Reason::none, at, length};
  }

  template <class Kernel>
  [[gnu::noinline]] bool settle(const Kernel& kernel, const Turn& turn, int64_t bytes) {
    if (turn.way == Turn::Way::claimed) {
      const int64_t unused = static_cast<int64_t>(turn.length) - bytes;
      if (unused > 0) seek_kernel(kernel, -unused, SEEK_CUR);
      return true;
    }
    // A signal handler that used the description meanwhile shows here; an inline system call, in the seek.
    const typename Kernel::NoHandlers quiet;
    if (last_seen_ != turn.offset || !is_private(kernel)) return false;
    const int64_t end = seek_kernel(kernel, bytes, SEEK_CUR);
    if (end == turn.offset + bytes) return true;
    if (end >= 0) seek_kernel(kernel, -bytes, SEEK_CUR);
    return false;
  }

  std::atomic<int64_t> word_{kInKernel};
  std::atomic<int64_t> last_seen_{kUnknown};  // where we last saw or left the kernel's
  uint64_t epoch_ = 0;                        // see Sharing
  std::atomic<Custody> custody_{Custody::shared};
  std::atomic<uint32_t> loans_{0};
  std::atomic<int64_t> real_reads_left_{0};
};

}  // namespace readshim::shim
