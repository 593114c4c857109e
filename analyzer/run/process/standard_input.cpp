#include "analyzer/run/process/standard_input.h"

#include <fcntl.h>
#include <poll.h>
#include <re2/re2.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>

namespace readshim {
namespace {

bool is_stream(int fd = STDIN_FILENO) {
  struct stat status {};
  return fstat(fd, &status) == 0 && (S_ISFIFO(status.st_mode) || S_ISSOCK(status.st_mode));
}

bool writer_has_finished() {
  pollfd polled{STDIN_FILENO, 0, 0};
  return is_stream() && poll(&polled, 1, 0) > 0 && (polled.revents & POLLHUP) != 0;
}

}  // namespace

StandardInput::StandardInput() : had_data_(has_waiting_data()), was_closed_(writer_has_finished()) {
  struct stat status {};
  if (fstat(STDIN_FILENO, &status) != 0 || !S_ISREG(status.st_mode)) return;
  const off_t offset = lseek(STDIN_FILENO, 0, SEEK_CUR);
  is_file_ = offset >= 0 && offset < status.st_size && (fcntl(STDIN_FILENO, F_GETFL) & O_ACCMODE) != O_WRONLY;
  if (!is_file_) return;
  offset_ = static_cast<uint64_t>(offset);
  std::error_code ignored;
  if (offset == 0 && status.st_nlink > 0) name_ = std::filesystem::proximate("/proc/self/fd/0", ignored);
}

bool StandardInput::has_waiting_data() {
  int waiting = 0;
  return is_stream() && ioctl(STDIN_FILENO, FIONREAD, &waiting) == 0 && waiting > 0;
}

bool StandardInput::was_fed() const { return had_data_ || (!was_closed_ && writer_has_finished()); }

std::string find_one_time_input(const std::vector<std::string>& words) {
  const RE2 pattern("((/dev/fd/|/proc/self/fd/|<& *)([0-9]{1,9}))", RE2::Latin1);
  for (const std::string& word : words) {
    std::string name;
    std::string prefix;
    int fd = 0;
    for (re2::StringPiece rest(word); RE2::FindAndConsume(&rest, pattern, &name, &prefix, &fd);) {
      // Opening a file by its name in /dev/fd starts at its beginning again.
      const bool is_inherited = fd > STDERR_FILENO && fcntl(fd, F_GETFD) == 0;
      if (is_inherited && (fcntl(fd, F_GETFL) & O_ACCMODE) != O_WRONLY && (prefix[0] == '<' || is_stream(fd)))
        return name;
    }
  }
  return "";
}

}  // namespace readshim
