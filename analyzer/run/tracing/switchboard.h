// The launcher's end of the memory that switches a running server's policy; see shim/abi/switchboard.h.
#pragma once

#include "analyzer/run/process/segment.h"
#include "analyzer/trace/policy.h"
#include "shim/abi/switchboard.h"

namespace readshim {

struct ReadCounts {
  uint64_t calls = 0;
  uint64_t bytes = 0;
  uint64_t rewritten_bytes = 0;

  ReadCounts operator-(const ReadCounts& earlier) const {
    return {calls - earlier.calls, bytes - earlier.bytes, rewritten_bytes - earlier.rewritten_bytes};
  }
};

class Switchboard {
 public:
  // `native` is in force at first, and is always among the choices. Throws Error.
  Switchboard(const std::vector<Policy>& choices, const std::optional<User>& user);

  // The two things that the shim must be started with.
  int id() const { return board_.id(); }
  const Policy& joined_policy() const { return joined_; }

  // Takes effect at each file's next read.
  void switch_to(const Policy& choice, bool logs_reads);
  // Of all the server's processes, since its start.
  ReadCounts counts() const;

 private:
  std::vector<std::pair<Policy, uint32_t>> rules_of_;
  Policy joined_;
  Segment<abi::Switchboard> board_;
};

}  // namespace readshim
