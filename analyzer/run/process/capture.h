#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace readshim {

// A stream of any length, in constant memory: a digest of all of it, and its first and last bytes.
class Capture {
 public:
  // One read. Returns whether it got anything.
  bool read_from(int fd);

  uint64_t digest() const;
  // All of it, or its start and end with a line break between them.
  std::string text() const;
  bool is_whole() const { return blocks_ <= 2; }
  // For a message, and so printable.
  std::vector<std::string> last_lines() const;

 private:
  static constexpr size_t kBlock = 256 << 10;

  uint64_t digest_ = 0;  // of whole blocks, so that it does not depend on how the pipe splits them
  uint64_t blocks_ = 0;
  std::string first_;
  std::string previous_;
  std::string current_;
  size_t filled_ = 0;
};

}  // namespace readshim
