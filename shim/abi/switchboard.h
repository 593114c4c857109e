// The memory through which `compare --live` changes how a running server reads, and sees how much it reads.
//
// The launcher joins the rules of all its arms into one policy, so that the shim prepares for every one of
// them from the start. It then says here which of those rules are in force. The board is a System V segment,
// whose id is in READSHIM_LIVE: that needs no path or descriptor, cannot be truncated, and ends with its last
// user.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>

namespace readshim::abi {

struct Switchboard {
  static constexpr uint64_t kMagic = 0x316576696c'6d6968;
  // In `order`: reads are logged. Otherwise they are only counted.
  static constexpr uint64_t kLogReads = uint64_t{1} << 32;
  static constexpr uint64_t kLeaseNs = 900'000'000;

  // Threads take these in turn, so that few share a cache line.
  struct alignas(64) Counter {
    std::atomic<uint64_t> calls;
    std::atomic<uint64_t> bytes;
    std::atomic<uint64_t> rewritten_bytes;
    std::atomic<uint64_t> read_ns;  // only in a process on standby
  };

  uint64_t magic;
  // Bit N is set while the policy's rule N is in force. The first of those that matches a file serves it.
  std::atomic<uint64_t> order;
  // A process on standby follows the board until this time of the monotonic clock, which a live controller
  // keeps kLeaseNs ahead; and while it has the serial number of its session. See doorbell.h.
  std::atomic<uint64_t> lease_ns;
  std::atomic<uint64_t> serial;
  alignas(64) std::atomic<uint32_t> counters_taken;
  std::array<Counter, 256> counters;
};

}  // namespace readshim::abi
