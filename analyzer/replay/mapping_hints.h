// Follows a trace's calls on mappings, to know which of a process's files are mapped, and with what advice.
#pragma once

#include <map>
#include <optional>
#include <vector>

#include "analyzer/trace/image.h"

namespace readshim {

class MappingHints {
 public:
  // Takes the calls that succeeded, in order of time. Returns the madvise that repeats this one, if it gave a
  // hint that bears on reading. MAP_POPULATE counts as such a hint.
  std::optional<abi::Call> add(const Image& image, uint32_t file, const abi::Call& call);

  // Whether it marks its range for later faults, and does not just act now.
  static bool lasts(const abi::Call& hint);
  // Those that do and are in force, the earliest first.
  const std::vector<abi::Call>& lasting(const Image& image, uint32_t file) { return of(image, file).hints; }
  bool is_mapped(const Image& image, uint32_t file) { return of(image, file).bytes > 0; }

 private:
  // All of one process's mappings of one file.
  struct Mapped {
    uint64_t bytes = 0;
    std::vector<abi::Call> hints;
  };
  Mapped& of(const Image& image, uint32_t file);

  std::map<std::pair<const Image*, uint32_t>, Mapped> mapped_;
  std::map<std::pair<uint32_t, uint32_t>, const Mapped*> by_pid_;
};

}  // namespace readshim
