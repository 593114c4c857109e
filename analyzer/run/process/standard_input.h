#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace readshim {

// What readshim's own standard input is. It never reads or waits, because scripts often inherit a pipe that
// is idle, or whose data is meant for a later command.
class StandardInput {
 public:
  StandardInput();

  // Whether it is a regular file with something left to read.
  bool is_file() const { return is_file_; }
  uint64_t offset() const { return offset_; }
  // A path that gives the same bytes. Empty if the file was deleted, or has been partly read.
  const std::string& name() const { return name_; }

  // Whether it is a pipe or a socket that holds data now.
  static bool has_waiting_data();
  // Whether it is a pipe that had data at construction, or whose writer has finished since.
  bool was_fed() const;

 private:
  bool is_file_ = false;
  uint64_t offset_ = 0;
  std::string name_;
  bool had_data_ = false;
  bool was_closed_ = false;
};

// How these words of a command name a descriptor that readshim inherited, and that one run would use up: the
// pipe behind a shell's <(...), or anything that is read by <&3. Empty if they name none.
std::string find_one_time_input(const std::vector<std::string>& words);

}  // namespace readshim
