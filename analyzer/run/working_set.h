#pragma once

#include <string>
#include <vector>

#include "analyzer/run/comparison.h"

namespace readshim {

// The program's own files, whose place in the page cache `compare` sets before each run.
class WorkingSet {
 public:
  WorkingSet() = default;
  explicit WorkingSet(const Summary& profile);

  void set_state(CacheState state);
  const CacheReport& report() const { return report_; }

  // Sizes and times of change, by which to tell later that the program wrote to its input.
  using Stamps = std::vector<std::array<int64_t, 3>>;
  Stamps stamps() const;
  std::vector<std::string> changed_since(const Stamps& before) const;

 private:
  struct Member {
    std::string path;
    std::vector<abi::Extent> to_warm;
  };
  std::vector<Member> members_;
  CacheReport report_;
};

}  // namespace readshim
