#pragma once

#include <fcntl.h>

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>

namespace readshim {

// Owns a descriptor.
class File {
 public:
  File() = default;
  explicit File(int fd) : fd_(fd) {}
  File(const std::string& path, int flags, mode_t mode = 0600);
  File(File&& other) noexcept : fd_(std::exchange(other.fd_, -1)) {}
  File& operator=(File other) noexcept {
    std::swap(fd_, other.fd_);
    return *this;
  }
  ~File();

  // Only a regular file, so that a path from a trace can never open a device or wait on a pipe.
  static File regular(const std::string& path, int flags = O_RDONLY);

  explicit operator bool() const { return fd_ >= 0; }
  int fd() const { return fd_; }
  uint64_t size() const;

  // Returns how much of the buffer it filled.
  size_t read_at(void* buffer, size_t length, uint64_t offset) const;
  // False, with errno, unless all was written.
  bool write_all(std::string_view bytes) const;

 private:
  int fd_ = -1;
};

// Returns the end to write to. Throws Error.
File make_pipe(File& read_end);

// In the first of these folders that allows it, so that it can never be left behind. Empty if none does.
File nameless_file(std::initializer_list<const char*> folders, int flags = 0);
// Empty if it cannot be found.
std::string current_folder();
// Runs `work` in a child process, which it may change or get killed. Returns its short answer, if it gave
// one.
std::optional<std::string> ask_a_child(const std::function<std::string()>& work);

// "/proc/PID/NAME".
std::string proc_path(pid_t pid, std::string_view name);
// A path that leads to the open file, even if that has no name.
std::string path_of(const File& file);

// The first `limit` bytes, or nothing.
std::optional<std::string> read_text(const std::string& path, size_t limit = 1 << 20);
// The number that follows `key` in a file of /proc or /sys.
std::optional<uint64_t> read_number(const std::string& path, std::string_view key = "");

}  // namespace readshim
