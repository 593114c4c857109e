// Which descriptions are private to this process, and the kernel's side of a Position.
#pragma once

#include <optional>

#include "shim/base/dispositions.h"
#include "shim/base/fork.h"
#include "shim/base/sys.h"
#include "shim/files/descriptors.h"
#include "shim/files/identify.h"

namespace readshim::shim {

// A fork or spawn gives another process all our descriptors. Each one starts a new *epoch*, and a description
// is private only during the epoch in which it was opened.
struct Sharing {
  // The low bits count the forks and spawns under way; the rest count their starts and ends.
  static constexpr uint64_t kUnderWay = (uint64_t{1} << 20) - 1;
  static inline READSHIM_INHERITED std::atomic<uint64_t> epoch{kUnderWay + 1};
  // False until stdio's own reads are seen, and once there is an io_uring.
  static inline READSHIM_INHERITED std::atomic<bool> sees_all_reads{false};

  // Read it before the open. 0, which no epoch equals, if the description will not be private.
  static uint64_t epoch_for_open() {
    const uint64_t now = epoch.load();
    return (now & kUnderWay) == 0 && sees_all_reads.load(kRelaxed) ? now : 0;
  }
  // Around anything that may give another process all our descriptors. begin() hands back every position.
  static void begin();
  static void end();
  // For good: every description that is open now counts as shared.
  static void hand_back_all() {
    begin();
    end();
  }
};

// What a Position needs of the description behind a descriptor.
struct DescriptorPosition {
  using Lock = shim::Lock;
  // No signal handler runs while one lives. Free in a program that has none.
  struct NoHandlers {
    NoHandlers() {
      if (program_has_handlers.load(kRelaxed)) held.emplace();
    }
    std::optional<SignalsHeld> held;
  };

  OpenFile& file;
  int fd;

  int64_t seek(int64_t offset, int whence) const { return sys::seek(fd, offset, whence); }
  uint64_t known_size() const { return file.size.load(kRelaxed); }
  uint64_t size() const { return refresh_size(file, fd); }
  bool is_writable() const { return file.writable; }
  bool is_still_open() const { return Descriptors::names(fd, file); }
  // Whether reads of the file go to a strategy, so that its position is worth holding.
  bool is_served() const { return file.binding.load(kAcquire)->is_serving(); }
  static uint64_t epoch() { return Sharing::epoch.load(); }
  static bool has_one_thread() { return is_only_thread(); }
  // Gives another thread's read a moment. False if that read may be waiting for us.
  static bool pause();
  static void before_holding();
  static void report_unseen_move();
};

inline void hand_back_position(OpenFile& file, int fd) {
  file.position.hand_back(DescriptorPosition{file, fd});
}
inline void share_position(OpenFile& file, int fd) { file.position.share(DescriptorPosition{file, fd}); }

}  // namespace readshim::shim
