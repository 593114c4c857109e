// How readshim takes control of a process that is on standby.
//
// Each such process has a nameless file of its own, the *doorbell*, which it keeps mapped and open. A
// *controller* opens it through /proc/PID/fd, which the kernel allows only to root and to those who could
// debug the process. It holds an flock on it, so there is one controller at a time. It writes a request, a
// switchboard further on in the file, and then a new serial number. The process sees that at its next read,
// and a *session* begins: it writes a trace, and follows the switchboard until the lease on that runs out. A
// child that it forks meanwhile follows the same board.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>

namespace readshim::abi {

struct Doorbell {
  static constexpr uint64_t kMagic = 0x316c6c6562'6d6968;
  static constexpr uint64_t kSwitchboardOffset = 64 << 10;  // a multiple of any size of page
  enum class Answer : uint64_t { none, joined, no_folder, no_switchboard, bad_request };

  struct Request {
    uint64_t max_trace;
    uint64_t wants_stacks;
    // Both end in NUL.
    std::array<char, 512> folder;
    std::array<char, 3500> policy;
  };

  uint64_t magic;
  std::atomic<uint64_t> serial;
  std::atomic<uint64_t> answered_serial;
  Answer answer;
  Request request;
};
static_assert(sizeof(Doorbell) <= 4096);

}  // namespace readshim::abi
