#pragma once

#include <functional>
#include <string>

#include "shim/abi/trace_format.h"

namespace readshim {

// The calls on a file that has had few. A FileTally takes 2 KiB and these take a dozen bytes each, so a trace
// of a million files keeps them, and makes each file's tally only for a moment.
class PackedCalls {
 public:
  // `is_earlier`: see FileTally::add_earlier().
  void add(abi::Call call, double ns_per_tick, bool is_earlier);
  void add(abi::TallyFact tally, double ns_per_tick);
  // Durations are in nanoseconds.
  void for_each(const std::function<void(const abi::Call&, bool is_earlier)>& visit_call,
                const std::function<void(const abi::TallyFact&)>& visit_tally) const;

  bool empty() const { return bytes_.empty(); }
  bool is_full() const { return bytes_.size() > 400; }
  uint64_t read_bytes() const { return read_bytes_; }

 private:
  enum class Tag : char { call, earlier_call, tally };
  std::string bytes_;
  uint64_t read_bytes_ = 0;
};

}  // namespace readshim
