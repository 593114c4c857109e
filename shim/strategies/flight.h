// A direct read that goes on while the program computes.
//
// The kernel offers two ways. io_uring is the first choice, but only the thread that started a read can learn
// of its end (flight_ring.h says why), and until it does the read holds the file open and its memory taken.
// So it serves a process while that has one thread. Linux AIO serves the rest, and whatever io_uring refuses.
#pragma once

#include "shim/abi/trace_format.h"
#include "shim/base/atomics.h"

namespace readshim::shim {

// The kernel knows the read by this address, so it must not move until the read has completed.
struct Flight {
  char* buffer = nullptr;
  uint64_t offset = 0;
  uint64_t length = 0;
  abi::Mechanism mechanism = abi::Mechanism::waited;
  std::atomic<bool> is_in_flight{false};
  long result = 0;  // once it has completed; negative: -errno

  void mark_started(abi::Mechanism by) {
    mechanism = by;
    is_in_flight.store(true, kRelease);
  }
  void complete(long its_result) {
    result = its_result;
    is_in_flight.store(false, kRelease);
  }
  bool is_complete() const { return !is_in_flight.load(kAcquire); }
};

enum class Start : uint8_t {
  started,
  not_now,  // a later read may have more luck
  refused,  // this way is not open to the process, or to the file
};

}  // namespace readshim::shim
