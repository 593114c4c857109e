#include "analyzer/base/file.h"

#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <charconv>
#include <climits>
#include <filesystem>

#include "analyzer/base/error.h"

namespace readshim {

File::File(const std::string& path, int flags, mode_t mode)
    : fd_(open(path.c_str(), flags | O_CLOEXEC, mode)) {}

File::~File() {
  const int saved_errno = errno;
  if (fd_ >= 0) close(fd_);
  errno = saved_errno;
}

File File::regular(const std::string& path, int flags) {
  struct stat status {};
  if (stat(path.c_str(), &status) != 0) return {};
  errno = S_ISDIR(status.st_mode) ? EISDIR : EINVAL;
  return S_ISREG(status.st_mode) ? File(path, flags | O_NONBLOCK) : File();
}

uint64_t File::size() const {
  struct stat status {};
  return fstat(fd_, &status) == 0 ? static_cast<uint64_t>(status.st_size) : 0;
}

size_t File::read_at(void* buffer, size_t length, uint64_t offset) const {
  size_t done = 0;
  while (done < length) {
    const ssize_t got =
        pread(fd_, static_cast<char*>(buffer) + done, length - done, static_cast<off_t>(offset + done));
    if (got <= 0) break;
    done += static_cast<size_t>(got);
  }
  return done;
}

bool File::write_all(std::string_view bytes) const {
  while (!bytes.empty()) {
    const ssize_t written = write(fd_, bytes.data(), bytes.size());
    if (written < 0 && errno != EINTR) return false;
    if (written > 0) bytes.remove_prefix(static_cast<size_t>(written));
  }
  return true;
}

File make_pipe(File& read_end) {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) fail("cannot make a pipe: {}; raise ulimit -n", describe_errno());
  read_end = File(ends[0]);
  return File(ends[1]);
}

File nameless_file(std::initializer_list<const char*> folders, int flags) {
  for (const char* folder : folders) {
    if (File file(folder, O_TMPFILE | O_RDWR | flags); file) return file;
  }
  return {};
}

std::string current_folder() {
  std::error_code ignored;
  return std::filesystem::current_path(ignored);
}

// The answer comes by a pipe, since there is no exit status to wait for while SIGCHLD is ignored.
std::optional<std::string> ask_a_child(const std::function<std::string()>& work) {
  File answer;
  File to_parent = make_pipe(answer);
  const pid_t child = fork();
  if (child < 0) fail("cannot start a process: {}; check ulimit -u and free memory", describe_errno());
  if (child == 0) {
    // An exception must not unwind this copy of readshim.
    [&]() noexcept { to_parent.write_all(work() + "\n"); }();
    _exit(0);
  }
  to_parent = File();
  std::array<char, PIPE_BUF> text{};
  const ssize_t length = read(answer.fd(), text.data(), text.size());
  waitpid(child, nullptr, 0);
  return length > 0 ? std::optional(std::string(text.data(), length - 1)) : std::nullopt;
}

std::string proc_path(pid_t pid, std::string_view name) { return fmt::format("/proc/{}/{}", pid, name); }

std::string path_of(const File& file) { return fmt::format("/proc/self/fd/{}", file.fd()); }

std::optional<std::string> read_text(const std::string& path, size_t limit) {
  const File file = File::regular(path);
  if (!file) return std::nullopt;
  std::string text;
  std::array<char, 4096> block{};
  while (text.size() < limit) {
    const ssize_t got = read(file.fd(), block.data(), std::min(block.size(), limit - text.size()));
    if (got < 0) return std::nullopt;
    if (got == 0) break;
    text.append(block.data(), static_cast<size_t>(got));
  }
  return text;
}

std::optional<uint64_t> read_number(const std::string& path, std::string_view key) {
  const std::string text = read_text(path).value_or("");
  const size_t found = text.find(key);
  const size_t digits =
      found == std::string::npos ? found : text.find_first_not_of(" \t", found + key.size());
  uint64_t value = 0;
  if (digits == std::string::npos ||
      std::from_chars(&text[digits], text.data() + text.size(), value).ec != std::errc()) {
    return std::nullopt;
  }
  return value;
}

}  // namespace readshim
