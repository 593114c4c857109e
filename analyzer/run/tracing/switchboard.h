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
  uint64_t read_ns = 0;  // only a process on standby times its reads

  void add(const abi::Switchboard& board);
  ReadCounts operator-(const ReadCounts& earlier) const {
    return {calls - earlier.calls, bytes - earlier.bytes, rewritten_bytes - earlier.rewritten_bytes,
            read_ns - earlier.read_ns};
  }
};

// Several policies as one, which a switchboard chooses from. `native` is always the first.
class Choices {
 public:
  // False if there is no room for its rules.
  bool add(const Policy& choice);
  bool has(const Policy& choice) const;
  const Policy& joined() const { return joined_; }
  uint64_t order_for(const Policy& choice, bool logs_reads) const;

 private:
  std::vector<std::pair<Policy, uint32_t>> rules_of_{{Policy(), 1}};
  Policy joined_ = Policy::parse(Policy().text());
};

class Switch {
 public:
  virtual ~Switch() = default;
  // Takes effect at each file's next read. `native` is in force at first.
  virtual void switch_to(const Policy& choice, bool logs_reads) = 0;
  // Of all the server's processes, so far.
  virtual ReadCounts counts() const = 0;
};

// For a server that is started with it.
class Switchboard : public Switch {
 public:
  // Throws Error.
  Switchboard(const std::vector<Policy>& choices, const std::optional<User>& user);

  // The two things that the shim must be started with.
  const std::string& name() const { return board_.name(); }
  const Policy& joined_policy() const { return choices_.joined(); }

  void switch_to(const Policy& choice, bool logs_reads) override {
    board_->order = choices_.order_for(choice, logs_reads);
  }
  ReadCounts counts() const override;

 private:
  Choices choices_;
  Segment<abi::Switchboard> board_;
};

// Throws Error unless there is room for them all.
Choices choices_of(const std::vector<Policy>& policies);

}  // namespace readshim
