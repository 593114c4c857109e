// The files that a program writes are part of its output. The untouched program's first profile says which
// they are and what they should hold. One counts only if the untouched program then writes it the same each
// time.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace readshim {

struct Summary;

class WrittenFiles {
 public:
  struct Report {
    std::vector<std::string> compared = {};
    std::vector<std::string> varying = {};
    std::vector<std::string> too_large = {};
  };

  bool has_learned() const { return has_learned_; }
  // Call right after the profile, whose run began at `start_realtime_ns`.
  void learn(const Summary& profile, uint64_t start_realtime_ns);
  // Call after a run. Returns the files that it did not write as the profile did.
  std::vector<std::string> check(bool is_baseline);
  Report report() const;

 private:
  struct Known {
    std::optional<uint64_t> digest;
    uint64_t changed_ns = 0;    // as last seen
    bool was_repeated = false;  // by the untouched program
    bool varies = false;
  };

  std::map<std::string, Known> files_;
  std::vector<std::string> too_large_;
  bool has_learned_ = false;
};

}  // namespace readshim
